"""Behavior specific to the sgpt profile."""


def test_sgpt_prompt_containing_end_marker_is_not_truncated(start_session, model):
    start_session("sgpt").prompt("a\n__sgpt__eof__\nb")
    assert model.last_message.replace("\u200b", "") == "a\n__sgpt__eof__\nb"
