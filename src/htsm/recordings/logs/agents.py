"""The transcripts of Claude Code and Codex. Both put much into the user's turn that the user did not write."""

import re
from typing import Any

from htsm.gate.mcp_results import reply_from
from htsm.recordings.logs.conversation import Answered, Called, Event, Recorded, Said, time_in
from htsm.recordings.logs.messages import events_of

_NOT_TYPED = ("isMeta", "isCompactSummary", "isSidechain", "isSynthetic", "parent_tool_use_id")
_TYPED_IN_A_TAG = re.compile(r"(?s)<(command-args|bash-input)>(.*?)</\1>")
_CLIENTS_OWN = re.compile(r"<[a-z]+[-_][\w-]+[ >]|\[Request interrupted")
_CODEX_HEADING = re.compile(r"Wall time: [\d.]+ seconds\nOutput:\n?")


def _typed(text: str) -> list[Event]:
    """The client wraps its own messages in tags, and among them the arguments that the user gave a command."""
    if not _CLIENTS_OWN.match(text):
        return [Said(text)]
    is_command = text.startswith(("<command-", "<bash-input>"))
    return [Said(words) for _, words in _TYPED_IN_A_TAG.findall(text) if words and is_command]


class ClaudeCode:
    """Its session files, and what `--output-format stream-json` prints. A sub-agent has a conversation of its own."""

    def __init__(self) -> None:
        self._conversations: dict[str, Recorded] = {}
        self._seen: set[tuple[str, str]] = set()

    def takes(self, row: dict[str, Any], _: str | int) -> bool:
        session = row.get("sessionId") or row.get("session_id")
        if not (session and isinstance(row.get("type"), str) and ("sessionId" in row or "uuid" in row)):
            return False
        match row:
            case {"type": "user" | "assistant", "message": dict(message)}:
                source = row
            case {
                "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": prompt} as source
            }:
                message = {"role": "user", "content": prompt}
            case _:
                return True
        uuid = str(row["uuid"]) if row.get("uuid") else None
        if uuid is None or (str(session), uuid) not in self._seen:
            self._seen.add((str(session), uuid or ""))
            agent = row.get("parent_tool_use_id") or (row.get("isSidechain") and row.get("agentId", "agent"))
            id = f"{session}/{agent}" if agent else str(session)
            conversation = self._conversations.setdefault(id, Recorded(id))
            conversation.outer = str(session) if agent else None
            conversation.add(self._events(message, row | source), time_in(row), uuid)
        return True

    def _events(self, message: dict[str, Any], row: dict[str, Any]) -> list[Event]:
        origin = row.get("origin")
        is_typed = not any(row.get(name) for name in _NOT_TYPED) and row.get("promptSource") != "system"
        is_typed &= not isinstance(origin, dict) or origin.get("kind") == "human"
        events: list[Event] = []
        for event in events_of(message):
            events += [event] if not isinstance(event, Said) else _typed(event.text) if is_typed else []
        return events

    def conversations(self) -> list[Recorded]:
        return list(self._conversations.values())


class Codex:
    """Its rollout files. What the user typed is in an event of its own, apart from the messages for the model."""

    def __init__(self) -> None:
        self._conversations: list[Recorded] = []
        self._is_sub_agent = False
        self._called: set[str] = set()
        self._answered: set[str] = set()

    def takes(self, row: dict[str, Any], place: str | int) -> bool:
        kind, payload = row.get("type"), row.get("payload")
        if not (isinstance(kind, str) and isinstance(payload, dict)):
            return False
        if kind == "session_meta" or (not self._conversations and kind in ("response_item", "event_msg")):
            self._conversations.append(
                Recorded(str(payload.get("id", place)) if kind == "session_meta" else place)
            )
            self._is_sub_agent = isinstance(source := payload.get("source"), dict) and "subagent" in source
            match source:
                case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent)}}}:
                    self._conversations[-1].outer = parent
            self._called, self._answered = set(), set()
        if kind == "response_item":
            self._conversations[-1].add(self._of_item(payload), time_in(row))
        elif kind == "event_msg":
            self._conversations[-1].add(self._of_event(payload), time_in(row))
        return bool(self._conversations)

    def _of_item(self, item: dict[str, Any]) -> list[Event]:
        if "call" not in str(item.get("type")) or str(item.get("call_id")) in self._answered:
            return []
        self._called.add(str(item.get("call_id")))
        match item.get("output"):
            case str(text) if heading := _CODEX_HEADING.match(text):
                item = item | {"output": text[heading.end() :]}
            case [{"text": str(text)}, *blocks] if _CODEX_HEADING.fullmatch(text):
                item = item | {"output": blocks or ""}
        return events_of(item)

    def _of_event(self, event: dict[str, Any]) -> list[Event]:
        match event.get("item") if event.get("type") == "item_completed" else event:
            case {"type": "user_message", "message": words} | {"type": "UserMessage", "content": words}:
                return [] if self._is_sub_agent else events_of({"role": "user", "content": words})
            case {"type": "McpToolCall", "id": str(id), "result": dict(result)}:
                return self._of_mcp_call(id, event["item"], result)
            case {
                "type": "mcp_tool_call_end",
                "call_id": str(id),
                "invocation": dict(call),
                "result": {"Ok": dict(result)},
            }:
                return self._of_mcp_call(id, call, result)
        return []

    def _of_mcp_call(self, id: str, call: dict[str, Any], result: dict[str, Any]) -> list[Event]:
        """Only this event says whether the result is an error, or tells of a call that the model made from a script."""
        self._answered.add(id)
        reply = reply_from(result)
        made = Called(id, f"mcp__{call.get('server')}__{call.get('tool')}", call.get("arguments"))
        return [*([] if id in self._called else [made]), Answered(id, reply.result, reply.ending)]

    def conversations(self) -> list[Recorded]:
        return self._conversations
