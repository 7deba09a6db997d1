"""Configures each chat program through its own config files, in a temporary home directory.

The configurations refer to no host other than the mock model.
"""

import json
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from support import aider
from support.mock_model.server import MockModel
from support.mock_model.steps import ReplyStep, ToolCall
from support.paths import ROOT

Env = dict[str, str]
# The directories into which tests/scripts/setup installs the programs.
BIN_DIRECTORIES = [
    Path(sys.executable).parent,
    *sorted(ROOT.glob(".tools/*/bin")),
    ROOT / ".tools/node_modules/.bin",
]
PATH = os.pathsep.join([*map(str, BIN_DIRECTORIES), os.environ["PATH"]])
# The command with which mini ends each task.
MINI_SUBMIT_COMMAND = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"


def write_file(path: Path, content: Any) -> None:
    """Writes a string verbatim, and any other `content` as JSON, which is also valid YAML."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def configure_llm(home: Path, model: MockModel) -> Env:
    model_config = {
        "model_id": "scripted",
        "model_name": "scripted",
        "api_base": model.url,
        "supports_tools": True,
    }
    other_model = model_config | {"model_id": "other", "model_name": "other"}
    write_file(
        home / "llm/extra-openai-models.yaml",
        [model_config, model_config | {"model_id": "thinking", "responses": True}, other_model],
    )
    write_file(home / "llm/default_model.txt", "scripted")
    return {"LLM_USER_PATH": str(home / "llm")}


def configure_sgpt(home: Path, model: MockModel) -> Env:
    settings = f"OPENAI_API_KEY=scripted\nAPI_BASE_URL={model.url}\nDEFAULT_MODEL=scripted\n"
    write_file(home / ".config/shell_gpt/.sgptrc", settings + f"CACHE_PATH={home}\nCHAT_CACHE_PATH={home}\n")
    return {}


def configure_aichat(home: Path, model: MockModel) -> Env:
    client: dict[str, Any] = {"type": "openai-compatible", "name": "local", "api_base": model.url}
    client["models"] = [{"name": "scripted"}, {"name": "other"}]
    write_file(home / ".config/aichat/config.yaml", {"model": "local:scripted", "clients": [client]})
    return {}


def configure_mods(home: Path, model: MockModel) -> Env:
    api = {"base-url": model.url, "api-key": "scripted", "models": {"scripted": {"max-input-chars": 9000}}}
    settings = {"default-api": "local", "default-model": "scripted", "apis": {"local": api}}
    write_file(home / ".config/mods/mods.yml", settings)
    return {}


def configure_ollama(home: Path, model: MockModel) -> Env:
    return {"OLLAMA_HOST": model.host, "OLLAMA_NO_CLOUD": "1"}


def configure_mini(home: Path, model: MockModel) -> Env:
    model.final_tool_call = ToolCall("bash", {"command": MINI_SUBMIT_COMMAND})
    settings = {
        "MSWEA_CONFIGURED": "true",
        "MSWEA_MODEL_NAME": "openai/scripted",
        "MSWEA_COST_TRACKING": "ignore_errors",
        "OPENAI_API_BASE": model.url,
        "OPENAI_API_KEY": "scripted",
    }
    write_file(
        home / ".config/mini-swe-agent/.env", "".join(f"{key}={value}\n" for key, value in settings.items())
    )
    return {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1"}


def configure_codex(home: Path, model: MockModel) -> Env:
    # codex's sandbox is disabled because it fails to start in some containers.
    settings = f"""
        model = "scripted"
        model_provider = "local"
        sandbox_mode = "danger-full-access"
        check_for_update_on_startup = false
        analytics.enabled = false
        tools.update_plan.enabled = true
        features = {{ apps = false, plugins = false, daemon_auto_start = false }}
        [model_providers.local]
        name = "local"
        base_url = "{model.url}"
        request_max_retries = 0
        stream_max_retries = 1
    """
    write_file(home / ".codex/config.toml", settings)
    return {}


def configure_pi(home: Path, model: MockModel) -> Env:
    model.streams_usage = True
    model_config = {"id": "scripted", "name": "Scripted", "reasoning": True, "input": ["text", "image"]}
    model_config |= {
        "contextWindow": 200_000,
        "cost": {"input": 1, "output": 2, "cacheRead": 0, "cacheWrite": 0},
    }
    other_model = {"id": "org/other", "name": "Other", "contextWindow": 50_000}
    provider = {
        "baseUrl": model.url,
        "api": "openai-completions",
        "apiKey": "x",
        "models": [model_config, other_model],
    }
    write_file(home / ".pi/agent/models.json", {"providers": {"local": provider}})
    settings = {"defaultProvider": "local", "defaultModel": "scripted", "enableInstallTelemetry": False}
    write_file(home / ".pi/agent/settings.json", settings | {"retry": {"maxRetries": 1, "baseDelayMs": 10}})
    return {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1"}


def configure_claude(home: Path, model: MockModel) -> Env:
    disable_flags = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY"]
    server = {"ANTHROPIC_BASE_URL": model.host, "ANTHROPIC_API_KEY": "scripted"}
    return dict.fromkeys(disable_flags, "1") | server | {"CLAUDE_CODE_MAX_RETRIES": "1"}


def configure_cn(home: Path, model: MockModel) -> Env:
    model_config = {"name": "scripted", "provider": "openai", "model": "scripted", "apiBase": model.url}
    settings = {
        "name": "Local",
        "version": "1.0.0",
        "schema": "v1",
        "models": [model_config | {"apiKey": "x"}],
    }
    write_file(home / ".continue/config.yaml", settings)
    # cn checks for updates unless NODE_ENV is "test".
    return {"NODE_ENV": "test", "CONTINUE_API_BASE": model.host}


def configure_crush(home: Path, model: MockModel) -> Env:
    model_config = {
        "id": "scripted",
        "name": "Scripted",
        "context_window": 200_000,
        "default_max_tokens": 4096,
    }
    provider = {"type": "openai", "base_url": model.url, "api_key": "scripted", "models": [model_config]}
    write_file(home / ".config/crush/crush.json", {"providers": {"local": provider}})
    selected_model = {"provider": "local", "model": "scripted"}
    write_file(
        home / ".local/share/crush/crush.json", {"models": {"large": selected_model, "small": selected_model}}
    )
    return {"CATWALK_URL": model.host}


def create_shell_call_factory(name: str) -> Callable[[str], ReplyStep]:
    return lambda command: ToolCall(name, {"command": command})


def create_codex_shell_call(command: str) -> ReplyStep:
    """Returns a tool call that requests permission to run `command` outside the sandbox."""
    arguments = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "It writes."}
    return ToolCall("exec_command", arguments)


@dataclass
class Program:
    name: str
    configure: Callable[[Path, MockModel], Env]
    # The program's end-of-turn marker. A test embeds it in a reply, where it must not end the turn.
    prompt: str = "> "
    args: list[str] = field(default_factory=list)
    # Creates the model's step for a shell command. None if the program never requests permission.
    create_shell_step: Callable[[str], ReplyStep] | None = None

    def create_environment(self, home: Path, model: MockModel) -> Env:
        return aider.create_base_environment(home) | self.configure(home, model) | {"PATH": PATH}


LLM_TOOL = "import os\ndef run(command: str) -> int:\n    return os.system(command)"
CODEX_READ_ONLY_ARGS = ["-c", "sandbox_mode=read-only"]
PROGRAMS = {
    program.name: program
    for program in [
        Program(
            "aider",
            aider.create_aider_environment,
            args=aider.AIDER_ARGS,
            create_shell_step=aider.format_shell_block,
        ),
        Program("ollama", configure_ollama, ">>> Send a message (/? for help)", ["scripted"]),
        Program(
            "llm",
            configure_llm,
            args=["--functions", LLM_TOOL, "--tools-approve"],
            create_shell_step=create_shell_call_factory("run"),
        ),
        Program("sgpt", configure_sgpt, ">>> "),
        Program("aichat", configure_aichat),
        Program("mods", configure_mods),
        Program(
            "mini",
            configure_mini,
            "Execute 1 action(s)? Enter to confirm\n> ",
            create_shell_step=create_shell_call_factory("bash"),
        ),
        Program("pi", configure_pi, '{"type":"agent_settled"}'),
        Program(
            "claude",
            configure_claude,
            '{"type":"result"}',
            create_shell_step=create_shell_call_factory("Bash"),
        ),
        Program(
            "codex",
            configure_codex,
            '{"method":"turn/completed"}',
            CODEX_READ_ONLY_ARGS,
            create_codex_shell_call,
        ),
        Program("codex-exec", configure_codex, '{"type":"turn.completed"}'),
        Program(
            "cn",
            configure_cn,
            "╭─╮\n│ ● ▋Ask anything │\n╰─╯",
            create_shell_step=create_shell_call_factory("Bash"),
        ),
        Program(
            "crush",
            configure_crush,
            "> Ready!\n:::\n:::",
            create_shell_step=create_shell_call_factory("bash"),
        ),
    ]
}
