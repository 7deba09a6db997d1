"""Behavior specific to the sqlite3 profile."""

from support.processes import get_descendants


def test_sqlite3_runs_statements_and_dot_commands(start_session, repo):
    session = start_session("sqlite3", repo / "app.db")
    script = ".mode list\ncreate table t(a);\n\ninsert into t values('é\tx\nsqlite> ');\n.tables"
    assert session.prompt(script).text.split() == ["```", "t", "```"]
    assert session.prompt("select a from t;").text == "```\né\tx\nsqlite> \n```\n"
    assert "syntax error" in session.prompt("nonsense;").text
    assert not (repo.parent / "home" / ".sqlite_history").exists()


def test_sqlite3_does_not_run_incomplete_statement(start_session):
    session = start_session("sqlite3")
    session.prompt(".mode list\ncreate table t(a); insert into t values(1), (2);")
    turn = session.prompt("delete from t")
    assert turn.text == "" and "waiting for input" in turn.notice_text
    assert session.prompt("where a = 1; select a from t;").text == "```\n2\n```\n"


def test_sqlite3_query_is_cancellable(start_session):
    session = start_session("sqlite3")
    infinite_query = "with recursive n(i) as (select 1 union all select i + 1 from n) select count(*) from n;"
    turn = session.start_turn(f".mode list\ncreate table t(a); select 'begun'; {infinite_query}")
    session.agent.wait_until(lambda: "begun" in turn.text)
    # sqlite3 ignores SIGINT between two statements, so wait until the query uses CPU time.
    *_, sqlite = get_descendants(session.agent.process)
    initial_cpu_seconds = sqlite.cpu_times().user
    session.agent.wait_until(lambda: sqlite.cpu_times().user > initial_cpu_seconds + 0.05, poll=True)
    session.cancel(turn)
    assert session.prompt("select count(*) from t;").text == "```\n0\n```\n"
