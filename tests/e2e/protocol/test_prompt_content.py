"""Resources, selections, images and audio in a prompt."""

import base64
from pathlib import Path

from support.acp_client import create_link, reject
from support.git import create_repo

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
IMAGE = {"type": "image", "data": PNG, "mimeType": "image/png"}
AUDIO = {"type": "audio", "data": base64.b64encode(b"RIFF").decode(), "mimeType": "audio/wav"}


def create_resource(uri, text):
    return {"type": "resource", "resource": {"uri": uri, "text": text}}


def test_embedded_file_is_attached_and_selection_is_quoted(aider, model, repo):
    turn = aider.prompt("Look", create_resource((repo / "a.txt").as_uri(), "one\r\ntwo\r\n"))
    assert (model.last_message, turn.notice_text.strip()) == ("Look", "Added a.txt to the chat")
    assert "one\ntwo" in model.last_context
    (repo / "b.txt").write_text("first\nsecond\nthird\n")
    aider.prompt("Fix ", create_resource((repo / "b.txt").as_uri() + "#L2:2", "second"), " now")
    assert model.last_message == "Fix b.txt now\n\nb.txt, lines 2 to 2:\n```\nsecond\n```"
    assert "first\nsecond\nthird" in model.last_context
    aider.prompt("And", create_link(repo / "b.txt") | {"uri": (repo / "b.txt").as_uri() + "#L2-L3"})
    assert model.last_message.endswith("lines 2 to 3:\n```\nsecond\nthird\n```")
    (repo / "old.txt").write_bytes(b"one\ncaf\xe9\n")
    aider.prompt("And", create_link(repo / "old.txt") | {"uri": (repo / "old.txt").as_uri() + "#L2"})
    assert model.last_message.endswith("lines 2 to 2:\n```\ncaf\ufffd\n```")


def test_non_file_resources_are_inlined(aider, model, repo):
    aider.prompt(
        "Read",
        create_resource("zed:///thread/1", "a ``` b"),
        create_resource((repo / "unsaved").as_uri(), "draft"),
    )
    assert model.last_message == "Read\n\nzed:///thread/1:\n````\na ``` b\n````\n\nunsaved:\n```\ndraft\n```"


def test_resource_is_never_executed_as_shell_command(aider, start_agent, repo):
    payload = create_resource("x:y", "\ntouch made\n")
    aider.prompt("/run echo", payload, policy=reject)
    assert aider.prompt(create_resource("/run touch made #", "")).text == "Noted."
    text = start_agent("--profile", "bash").new_session(repo).prompt("cat", payload).text
    assert text == "```\n\ntouch made\n```\n" and not (repo / "made").exists()


def test_image_is_sent_only_to_vision_model(aider, model):
    assert "does not support images" in aider.prompt("What is this?", IMAGE).error
    assert not model.requests
    aider.prompt("/model openai/seeing")
    assert aider.prompt("What is this?", IMAGE).text == "Noted."
    assert f"data:image/png;base64,{PNG}" in model.last_context
    assert "can't take audio (audio/wav)" in aider.prompt("Hear this", AUDIO).error


def test_profile_selects_audio_and_image_attachment_mode(start_opsctl):
    session = start_opsctl(extra_toml="[content]\naudio = 'file'\nimage = 'inline'")
    path = Path(session.prompt("say", AUDIO | {"mimeType": "audio/../../wav"}).text)
    assert (path.suffix, path.read_bytes(), path.stat().st_mode & 0o777) == (".wav", b"RIFF", 0o600)
    assert session.prompt("block", IMAGE).stop_reason == "end_turn"
    assert session.prompt("end").text == f"['', 'data:image/png;base64,{PNG}']\n"
    assert "not valid base64" in session.prompt(IMAGE | {"data": "?"}).error
    session.call("session/close")
    assert not path.exists()


def test_image_without_text_reaches_model(start_aider, model, repo):
    aider = start_aider("--model", "openai/seeing").new_session(repo)
    assert aider.prompt(IMAGE).text == "Noted."
    assert f"data:image/png;base64,{PNG}" in model.last_context
    (repo / "shot.PNG").write_bytes(base64.b64decode(PNG))
    assert aider.prompt(create_link(repo / "shot.PNG")).text == "Noted."


def test_directory_with_glob_characters_is_attached(start_aider, model, workspace):
    names = ["app/[id]", "app/[...rest]/(group)", "a*b"]
    create_repo(
        workspace, {".gitignore": ".aider*\n"} | {f"{name}/page.txt": f"In {name}\n" for name in names}
    )
    aider = start_aider().new_session(workspace)
    for name in names:
        assert aider.prompt("Look", create_link(workspace / name)).text == "Noted."
        assert f"In {name}" in model.last_context
