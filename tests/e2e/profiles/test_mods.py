"""Behavior specific to the mods profile."""

from support.programs import PATH, PROGRAMS


def test_mods_receives_prompt_when_temp_directory_contains_space(
    model, workspace, tmp_path, start_agent, env, require_program
):
    require_program("mods")
    (tmp_path / "my tmp").mkdir()
    program = PROGRAMS["mods"]
    env.update(
        program.create_environment(tmp_path / "home", model), PATH=PATH, TMPDIR=str(tmp_path / "my tmp")
    )
    assert (
        start_agent("--profile", "mods", "--", *program.args).new_session(workspace).prompt("hi").text
        == "Noted."
    )
