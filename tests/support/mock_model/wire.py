"""Encodes a scripted reply in the wire format of each model API.

`completion` and `responses` are OpenAI's two APIs, and `messages` is Anthropic's.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import Any
from uuid import uuid4

from support.mock_model.steps import Reasoning, ReplyPart, TokenLimit, ToolCall

Json = dict[str, Any]
USAGE = {"prompt_tokens": 1000, "completion_tokens": 20, "total_tokens": 1020}


def encode_event(data: Json) -> str:
    return f"data: {json.dumps(data)}\n\n"


def create_choice(**fields: Any) -> Json:
    return {"id": "1", "model": "scripted", "choices": [{"index": 0, **fields}]}


def encode_tool_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.arguments)}
    return {"index": 0, "id": uuid4().hex, "type": "function", "function": function}


def encode_completion(parts: Iterable[ReplyPart]) -> Iterator[str]:
    parts = list(parts)
    message: Json = {"role": "assistant", "content": "".join(part for part in parts if isinstance(part, str))}
    if reasoning := "".join(part.text for part in parts if isinstance(part, Reasoning)):
        message["reasoning_content"] = reasoning
    if calls := [encode_tool_call(part) for part in parts if isinstance(part, ToolCall)]:
        message["tool_calls"] = calls
    yield json.dumps(create_choice(message=message, finish_reason="stop") | {"usage": USAGE})


def encode_completion_stream(parts: Iterable[ReplyPart], usage: Json | None = None) -> Iterator[str]:
    reason = "stop"
    for part in parts:
        if isinstance(part, TokenLimit):
            yield encode_event(create_choice(delta={}, finish_reason="length"))
        elif isinstance(part, Reasoning):
            yield encode_event(create_choice(delta={"reasoning_content": part.text}))
        elif isinstance(part, ToolCall):
            reason = "tool_calls"
            yield encode_event(
                create_choice(delta={"role": "assistant", "tool_calls": [encode_tool_call(part)]})
            )
        else:
            yield encode_event(create_choice(delta={"role": "assistant", "content": part}))
    last = create_choice(delta={}, finish_reason=reason) | ({"usage": usage} if usage else {})
    yield encode_event(last) + "data: [DONE]\n\n"


def group_parts(parts: Iterable[ReplyPart]) -> Iterator[tuple[ReplyPart, Iterator[ReplyPart]]]:
    """Groups adjacent text parts and adjacent reasoning parts. Each tool call is a separate group.

    Yields the first part of each group, which determines its type, and an iterator over all its parts.
    """
    groups = groupby(parts, lambda part: id(part) if isinstance(part, ToolCall) else type(part))
    for group in (group for _, group in groups):
        first = next(group)
        yield first, chain([first], group)


def iter_texts(group: Iterable[ReplyPart]) -> Iterator[str]:
    return (part.text if isinstance(part, Reasoning) else str(part) for part in group)


def encode_responses_stream(parts: Iterable[ReplyPart]) -> Iterator[str]:
    def encode_item(stage: str, **fields: Any) -> str:
        return encode_event({"type": f"response.output_item.{stage}", "item": fields})

    yield encode_event({"type": "response.created", "response": {"id": "1"}})
    for first, group in group_parts(parts):
        id, full_text = uuid4().hex, ""
        if isinstance(first, ToolCall):
            call = {"type": "function_call", "id": id, "call_id": id, "name": first.name}
            call |= {"arguments": json.dumps(first.arguments)}
            call |= {"namespace": first.namespace} if first.namespace else {}
            yield encode_item("added", **call) + encode_item("done", **call)
            continue
        fields: Json = {"id": id, "type": "message", "role": "assistant"}
        key, kind, delta = "content", "output_text", "response.output_text.delta"
        if isinstance(first, Reasoning):
            fields = {"id": id, "type": "reasoning"}
            key, kind, delta = "summary", "summary_text", "response.reasoning_summary_text.delta"
        yield encode_item("added", **fields, **{key: []})
        for text in iter_texts(group):
            full_text += text
            yield encode_event({"type": delta, "delta": text, "item_id": id, "summary_index": 0})
        yield encode_item("done", **fields, **{key: [{"type": kind, "text": full_text}]})
    usage = {"input_tokens": 1000, "output_tokens": 20, "total_tokens": 1020}
    yield encode_event({"type": "response.completed", "response": {"id": "1", "usage": usage}})


def encode_messages_stream(parts: Iterable[ReplyPart]) -> Iterator[str]:
    def encode_named_event(kind: str, **fields: Any) -> str:
        return f"event: {kind}\n" + encode_event({"type": kind, **fields})

    usage = {"input_tokens": 700, "cache_read_input_tokens": 300, "output_tokens": 0}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "model": "scripted"}
    yield encode_named_event("message_start", message=message | {"content": [], "usage": usage})
    reason = "end_turn"
    for index, (first, group) in enumerate(group_parts(parts)):
        if isinstance(first, TokenLimit):
            reason = "max_tokens"
            continue
        block: Json
        deltas: Iterable[Json]
        if isinstance(first, ToolCall):
            reason = "tool_use"
            block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": first.name, "input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": json.dumps(first.arguments)}]
        else:
            key = "thinking" if isinstance(first, Reasoning) else "text"
            block = {"type": key, key: ""} | ({"signature": "scripted"} if key == "thinking" else {})
            deltas = ({"type": f"{key}_delta", key: text} for text in iter_texts(group))
        yield encode_named_event("content_block_start", index=index, content_block=block)
        for delta in deltas:
            yield encode_named_event("content_block_delta", index=index, delta=delta)
        yield encode_named_event("content_block_stop", index=index)
    yield encode_named_event("message_delta", delta={"stop_reason": reason}, usage={"output_tokens": 20})
    yield encode_named_event("message_stop")


def encode_ollama_stream(parts: Iterable[ReplyPart]) -> Iterator[str]:
    for part in parts:
        fields = {"thinking": part.text} if isinstance(part, Reasoning) else {"content": part}
        yield json.dumps({"message": {"role": "assistant", **fields}}) + "\n"
    yield json.dumps({"message": {"role": "assistant"}, "done": True}) + "\n"
