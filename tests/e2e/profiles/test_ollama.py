"""Behavior specific to the ollama profile."""

from support.mock_model.steps import HttpError


def test_ollama_history_preamble_excludes_cleared_and_failed_turns(start_session, model):
    session = start_session("ollama")
    model.add_reply("broken", HttpError(500, "Out of memory"))
    for text in ["The word is plum", "/clear", "The word is fig", "broken", "Hello"]:
        session.prompt(text)
    assert "The word is fig" in model.last_context and "plum" not in model.last_context
    assert "broken" not in model.last_context
