"""Enter is sent only when the screen shows exactly the user's answer."""

import sys

import pytest

from support.acp_client import ELICITATION_CAPABILITY
from support.elicitation import answer_elicitations, read_answers
from support.paths import MOCK_TOOLS

LONG_ANSWER = "a service with a name that is much longer than thirty-two characters"


@pytest.fixture
def shell(start_shell):
    return start_shell()


@pytest.mark.parametrize("answer", ["svc", LONG_ANSWER])
def test_answer_replaces_default_in_copier(has_proc, start_without_profile, workspace, answer):
    template = workspace / "template"
    template.mkdir()
    (template / "copier.yml").write_text("project_name:\n  type: str\n  default: demo\n")
    (template / "name.txt.jinja").write_text("{{ project_name }}")
    session = start_without_profile(
        "copier", "copy", "template", "result", capabilities=ELICITATION_CAPABILITY
    )
    fields = answer_elicitations(session, answer)
    session.prompt("go")
    assert "project_name" in fields[0]["message"]
    assert (workspace / "result/name.txt").read_text() == answer


@pytest.mark.parametrize(
    ("question", "default"),
    [("Name: ", "demo"), ("Name: ", "a: b"), ("Name: ", "demo (beta)"), ("Name: ", "demo "), ("", "demo")],
)
def test_answer_replaces_default_in_line_editor(shell, question, default):
    shell.prompt(f"read -e -p '{question}' -i '{default}'; echo \"<$REPLY>\"")
    assert shell.prompt("svc").text == "<svc>\n"


def test_text_after_cursor_prevents_enter(start_without_profile, workspace):
    code = """
from prompt_toolkit import PromptSession
from prompt_toolkit.document import Document
print(repr(PromptSession().prompt("Name: ", default=Document("demo", 0))), file=open("answers", "w"))
"""
    session = start_without_profile(sys.executable, "-c", code)
    session.prompt("go")
    turn = session.prompt("svc")
    assert "Enter was not pressed" in turn.notice_text and "svcdemo" in turn.notice_text
    assert not (workspace / "answers").exists()
    session.prompt("keys: ctrl-k enter")
    assert (workspace / "answers").read_text() == "'svc'\n"


@pytest.mark.parametrize(
    ("widget", "default", "expected"),
    [
        ("MultiSelect", "prod", ["staging"]),
        ("MultiSelect", "staging", ["staging"]),
        ("MultiSelect", "dev", ["staging"]),
        ("MultiSelect", "", ["staging"]),
        ("Select", "prod", "staging"),
    ],
)
def test_ink_menu_submits_exactly_selected_item(start_without_profile, workspace, widget, default, expected):
    session = start_without_profile("node", MOCK_TOOLS / "ink_menu.mjs", widget, default)
    assert "staging" in session.prompt("go").notice_text
    session.prompt("staging")
    assert read_answers(workspace) == [expected]


@pytest.mark.parametrize(
    "flags", ["--reverse", "", "--reverse --info=hidden", "--info=hidden", "--prompt 'Env: '"]
)
def test_fzf_submits_no_fuzzy_match(shell, require_program, workspace, flags):
    require_program("fzf")
    turn = shell.prompt(f"printf '%s\\n' production-db staging dev | fzf --height 10 {flags} > picked")
    assert "production-db" in turn.text + turn.notice_text
    assert "keys:" in shell.prompt("prod").notice_text and (workspace / "picked").read_text() == ""
    shell.prompt('keys: ctrl-u "staging"')
    shell.prompt("keys: enter")
    assert (workspace / "picked").read_text() == "staging\n"


def test_fzf_at_startup_shows_list_and_receives_no_message(start_without_profile, require_program, workspace):
    require_program("fzf")
    turn = start_without_profile(
        "dash", "-c", "printf 'production-db\\ndev\\n' | fzf --height 10 --reverse > picked"
    ).prompt("prod")
    assert "production-db" in turn.notice_text and "not sent:\nprod" in turn.notice_text
    assert (workspace / "picked").read_text() == ""


@pytest.mark.parametrize("boundary_mode", ["stops", "wraps"])
@pytest.mark.parametrize("labels", ["abcdefghijklmnoparq", "abcdefghabcdefgz", "abcdeabcde!"])
def test_duplicate_labels_in_scrolling_menu_are_selected_by_index(
    start_without_profile, workspace, boundary_mode, labels
):
    items = [f"item {label}" for label in labels]
    for index in (0, items.index("item a", 1)):
        session = start_without_profile(
            sys.executable, MOCK_TOOLS / "scrolling_menu.py", boundary_mode, *items
        )
        assert f"{len(items)}. {items[-1]}" in session.prompt("go").notice_text
        assert "did not get it" not in session.prompt(str(index + 1)).notice_text
        assert read_answers(workspace) == [index]


@pytest.mark.parametrize(
    "question", ["AWS Secret Access Key [None]: ", "GITHUB_TOKEN: ", "Paste your API key\\n> ", "Passwort: "]
)
def test_echoed_secret_prompt_is_treated_as_password_prompt(shell, tmp_path, question):
    assert "asks for a password" in shell.prompt(f"printf '{question}'; read; echo got $REPLY").error
    assert shell.prompt("echo back").text == "back\n"


@pytest.mark.parametrize("answer", ["prod", "dev"])
@pytest.mark.parametrize("library", ["enquirer", "prompts"])
def test_filtered_list_submits_only_exact_match(start_without_profile, workspace, library, answer):
    session = start_without_profile("node", MOCK_TOOLS / "filtered_list.mjs", library)
    assert "prod-eu" in session.prompt("go").notice_text
    turn = session.prompt(answer)
    if (library, answer) == ("enquirer", "prod"):
        # The filter has selected prod-eu, which is indicated only by an underline.
        assert read_answers(workspace) == [] and "prod-eu" in turn.notice_text
        session.prompt("keys: down enter")
    assert read_answers(workspace) == [answer]


def test_field_toggling_raw_mode_receives_entire_answer(start_without_profile, workspace):
    session = start_without_profile(sys.executable, MOCK_TOOLS / "getchar_field.py")
    session.prompt("go")
    session.prompt("svc")
    assert read_answers(workspace) == ["svc"]
