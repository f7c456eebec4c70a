"""A model server whose every reply is chosen by the test. It speaks just enough of three vendors' APIs."""

import itertools
import json
import queue
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ASKS_FOR_A_SUMMARY = ("create a detailed summary", "CONTEXT CHECKPOINT COMPACTION")
_numbers = itertools.count(1)


@dataclass
class Reply:
    text: str = ""
    tool: str | None = None
    arguments: dict | str = field(default_factory=dict)
    """Text, for a tool that takes no JSON."""
    namespace: str | None = None
    tokens: int = 1000
    """How full the client is told that its context is."""


def _strings(value):
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
    elif isinstance(value, str):
        yield value


class Request:
    """One request of a client, which waits until the test answers it."""

    def __init__(self, body):
        self.body = body
        self.messages = body.get("messages") or body.get("input") or body.get("contents") or []
        self.answer = queue.Queue()

    @property
    def context(self):
        """All the text of the conversation."""
        return "\n".join(_strings(self.messages))

    @property
    def news(self):
        """The text that has come since the model last spoke."""

        def is_input(message):
            spoke = message.get("role") in ("assistant", "model") or message.get("type", "").endswith("_call")
            return not spoke

        return "\n".join(_strings([*itertools.takewhile(is_input, reversed(self.messages))][::-1]))


def _anthropic(reply, n):
    usage = {"input_tokens": reply.tokens, "output_tokens": 1}
    start = {"id": f"msg_{n}", "type": "message", "role": "assistant", "model": "m", "content": []}
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply.text}
    if reply.tool:
        block = {"type": "tool_use", "id": f"toolu_{n}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    stop = {"stop_reason": "tool_use" if reply.tool else "end_turn"}
    return [
        {"type": "message_start", "message": start | {"usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def _openai(reply, n):
    call = {"call_id": f"call_{n}", "name": reply.tool}
    if reply.tool is None:
        content = [{"type": "output_text", "text": reply.text}]
        item = {"type": "message", "role": "assistant", "id": f"msg_{n}", "content": content}
    elif isinstance(reply.arguments, str):
        item = call | {"type": "custom_tool_call", "input": reply.arguments}
    else:
        item = call | {"type": "function_call", "arguments": json.dumps(reply.arguments)}
        item |= {"namespace": reply.namespace} if reply.namespace else {}
    usage = {"input_tokens": reply.tokens, "output_tokens": 1, "total_tokens": reply.tokens + 1}
    return [
        {"type": "response.created", "response": {"id": f"resp_{n}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp_{n}", "usage": usage}},
    ]


def _google(reply, _):
    call = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    content = {"role": "model", "parts": [call if reply.tool else {"text": reply.text}]}
    usage = {"promptTokenCount": reply.tokens, "totalTokenCount": reply.tokens}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _send(self, kind, text):
        self.send_response(200)
        self.send_header("content-type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def do_GET(self):
        self._send("application/json", '{"data": [], "models": []}')

    do_HEAD = do_GET

    def do_POST(self):
        request = Request(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        if "count" in self.path:
            return self._send("application/json", '{"input_tokens": 1, "totalTokens": 1}')
        if any(words in request.news for words in _ASKS_FOR_A_SUMMARY):
            self.server.summaries += 1
            reply = Reply("<summary>Nothing is remembered.</summary>")
        elif request.body.get("tools"):
            self.server.requests.put(request)
            reply = request.answer.get()
        else:  # A title for the session, or the like.
            reply = Reply("ok")
        speak = _anthropic if "/messages" in self.path else _openai if "/responses" in self.path else _google
        events = (
            (f"event: {each['type']}\n" if "type" in each else "") + f"data: {json.dumps(each)}\n\n"
            for each in speak(reply, next(_numbers))
        )
        return self._send("text/event-stream", "".join(events))


class Model(ThreadingHTTPServer):
    """Serves on a socket that is already listening. The agent's own requests are put in `requests`."""

    def __init__(self, listener):
        super().__init__(listener.getsockname(), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener
        self.requests = queue.Queue()
        self.summaries = 0
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
