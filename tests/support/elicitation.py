"""Responds to elicitation requests, and reads the answers that a mock tool has received."""

import json
from pathlib import Path
from typing import Any

from support.acp_client import Json, Session


def answer_elicitations(session: Session, *answers: Any) -> list[Json]:
    """Responds to the next elicitations with `answers`; a dict is sent as the entire result.

    Returns a list that receives the field schema and message of each request.
    """
    remaining_answers = iter(answers)
    fields: list[Json] = []

    def handle_request(request: Json) -> Json:
        fields.append(request["requestedSchema"]["properties"]["answer"] | {"message": request["message"]})
        answer = next(remaining_answers)
        result = answer if isinstance(answer, dict) else {"action": "accept", "content": {"answer": answer}}
        return {"result": result}

    session.agent.request_handlers["elicitation/create"] = handle_request
    return fields


def read_answers(workspace: Path) -> list[Any]:
    """Returns the answers that a program in mock_tools/ has recorded in `workspace`."""
    file = workspace / "answers"
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []
