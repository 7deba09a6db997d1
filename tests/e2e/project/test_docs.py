"""The manual's links resolve, its example profiles are valid, and the tutorial's commands work."""

import re
import subprocess

import pytest
import tomli

from support.paths import BINARY, ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)


def strip_code_blocks(page):
    return CODE_BLOCK.sub("", page.read_text())


def get_anchors(page):
    """Returns the anchors that GitHub generates for the headings of `page`."""
    headings = re.findall(r"(?m)^#+ (.+)", strip_code_blocks(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_to_files_and_headings(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", strip_code_blocks(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in get_anchors(target), f"{path}#{anchor}"


@pytest.mark.parametrize("name", ["README.md", "docs/profiles.md", "docs/other-kinds.md", "docs/json.md"])
def test_example_profiles_are_valid(run_cli, workspace, name):
    """The first example of a page is a complete profile. Examples without `command` extend it."""
    examples = [text for kind, text in CODE_BLOCK.findall((ROOT / name).read_text()) if kind == "toml"]
    (workspace / "first.toml").write_text(examples[0])
    for example in examples:
        is_complete = tomli.loads(example).keys() & {"command", "extends"}
        (workspace / "example.toml").write_text(
            example if is_complete else f"extends = 'first.toml'\n{example}"
        )
        result = run_cli("check", "--profile", "example.toml")
        assert result.returncode == 0, result.stderr


def test_tutorial_commands_print_documented_output(env, workspace):
    """Runs each `sh` block. Each line of a `text` block after it must be in its output."""
    env["PATH"] = f"{BINARY.parent}:{env['PATH']}"
    blocks = re.findall(r"```(sh|text)\n(.*?)```", (ROOT / "docs/tutorial.md").read_text(), re.DOTALL)
    assert len(blocks) > 10
    for kind, text in blocks:
        if kind == "sh":
            command = ["bash", "-ec", f"exec 2>&1\n{text}"]
            result = subprocess.run(
                command, env=env, cwd=workspace, capture_output=True, text=True, timeout=60
            )
            assert result.returncode == 0, result
        else:
            assert all(line.strip("…") in result.stdout for line in text.splitlines()), result.stdout
