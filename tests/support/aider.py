"""Configures aider to run offline against the mock model, in a temporary home directory."""

import json
import os
import sys
from pathlib import Path

from support.mock_model.server import MockModel

AIDER_ARGS_WITHOUT_MODEL = [
    *("--no-analytics", "--no-check-update", "--no-show-release-notes"),
    *("--no-detect-urls", "--disable-playwright"),
]
AIDER_ARGS = ["--model", "openai/scripted", *AIDER_ARGS_WITHOUT_MODEL]


def create_base_environment(home: Path) -> dict[str, str]:
    """Returns an environment with HOME set to `home`, without the developer's API keys or settings."""
    (home / "tmp").mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n")
    return {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(home),
        "LANG": "C.UTF-8",
        "SHELL": "/bin/bash",
    } | {name: value for name, value in os.environ.items() if name == "ACP_WRAP_NO_PROC"}


def create_aider_environment(home: Path, model: MockModel) -> dict[str, str]:
    """Returns aider's environment, with metadata for two mock models so that aider needs no network."""
    metadata = {
        "openai/scripted": {
            "max_input_tokens": 200_000,
            "max_output_tokens": 8192,
            "input_cost_per_token": 1e-6,
            "output_cost_per_token": 2e-6,
            "litellm_provider": "openai",
            "mode": "chat",
        }
    }
    metadata["openai/seeing"] = metadata["openai/scripted"] | {
        "max_input_tokens": 50_000,
        "supports_vision": True,
    }
    caches = home / ".aider" / "caches"
    caches.mkdir(parents=True, exist_ok=True)
    (caches / "model_prices_and_context_window.json").write_text(json.dumps(metadata))
    (home / ".aider.model.metadata.json").write_text(json.dumps(metadata))
    # With "sys", aider adds nothing to the user's message.
    settings = [
        {"name": name, "edit_format": "diff", "use_repo_map": True, "reminder": "sys"} for name in metadata
    ]
    (home / ".aider.model.settings.yml").write_text(json.dumps(settings))
    return create_base_environment(home) | {
        "OPENAI_API_BASE": model.url,
        "OPENAI_API_KEY": "not-a-real-key",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "HF_HUB_OFFLINE": "1",
        "BROWSER": "true",
    }


def format_edit_block(path: str, old: str, new: str) -> str:
    """Returns a search/replace block in aider's `diff` edit format."""
    return f"{path}\n```\n<<<<<<< SEARCH\n{old}=======\n{new}>>>>>>> REPLACE\n```\n"


def format_shell_block(command: str) -> str:
    """Returns a model reply that makes aider request permission to run `command`."""
    return f"Run this:\n\n```bash\n{command}\n```\n"
