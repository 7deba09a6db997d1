"""Messages with the `keys:` prefix, which send raw keys."""

from support.acp_client import reject


def test_keys_reach_full_screen_program(start_agent, repo, require_program):
    require_program("vim")
    bash = start_agent("--profile", "bash").new_session(repo)
    assert "keys:" in bash.prompt("vim -u NONE a.txt").notice_text
    assert "`hello` is no key" in bash.prompt("keys: hello").notice_text
    assert "two!" in bash.prompt('keys: j A "!" esc').notice_text
    assert not bash.prompt('keys: ":wq" enter').notices
    assert (repo / "a.txt").read_text() == "one\ntwo!\n"


def test_keys_stop_at_unseen_question(start_shell):
    session = start_shell()
    session.prompt("read -p 'Name: ' a; read -p 'Wipe? [Y/n] ' b; echo \"<$a,$b>\"")
    turn = session.prompt("keys: enter enter", policy=reject)
    assert "before all your keys" in turn.notice_text and turn.text.endswith("<,n>\n")


def test_ambiguous_idle_without_proc_keeps_turn_open_and_accepts_keys(start_shell, env):
    env["ACP_WRAP_NO_PROC"] = "1"
    session = start_shell()
    turn = session.prompt("printf 'Step 1: '; sleep 4; echo over")
    assert "over" in turn.text and "may be waiting" in turn.notice_text
    turn = session.start_turn("read -p 'Flavour: '; echo \"<$REPLY>\"")
    session.agent.wait_until(lambda: turn.notices)
    second = session.agent.collect_background_updates(session.id)
    session.agent.wait_for_response(session.send_prompt('keys: "mint" enter'))
    assert second.text == "<mint>\n"
