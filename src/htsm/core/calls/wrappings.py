"""What a tool has put into the parts of a reply, without a framework's or a protocol's wrapping."""

from typing import Any

from htsm.core.calls.storing import parsed
from htsm.core.inputs import Reply

_WRAPPED = ("content", "resource", "messages", "update")
_DATA = ("text", "artifact", "structuredContent", "structured_content", "return_value")
_MEDIA = ("blob", "base64", "file_data", "image_url", "file_url", "data")
_LABELS = ("type", "kind", "id", "name", "tool_call_id", "status", "role", "uri", "mimeType", "mime_type")
_OF_MCP = ("resultType", "ttlMs", "cacheScope", "annotations")


class Unwrapped:
    def __init__(self, reply: Reply, result: Any) -> None:
        """`result` is the reply's, parsed."""
        self._copies: list[Any] = [
            result,
            {"result": result},
            *(result if isinstance(result, list) else ()),
            None,
            "",
            [],
            {},
        ]
        self.data: list[Any] = []
        """What is given as the tool's answer, beside the result."""
        self.extras: list[Any] = []
        """Everything else, such as metadata and a graph's state."""
        for part in reply.parts:
            self._open(part)

    def _open(self, part: Any) -> None:
        if part in self._copies:
            return
        if isinstance(part, list):
            for item in part:
                self._open(item)
        elif not isinstance(part, dict) or not _is_wrapping(part):
            self._take(part)
        else:
            for name, item in part.items():
                if name in _WRAPPED and (
                    name != "update" or not isinstance(item, dict) or "messages" in item
                ):
                    self._open(item)
                elif name in _DATA:
                    self._take(item)
                elif name == "_meta" and isinstance(item, dict):
                    self.extras += [
                        {it: item[it]} for it in item if not it.startswith("io.modelcontextprotocol/")
                    ]
                elif name not in (*_LABELS, *_OF_MCP):
                    self.extras.append({name: item})

    def _take(self, value: Any) -> None:
        if isinstance(value, dict) and value.keys() == {"structured_content"}:
            value = value["structured_content"]
        if (value := parsed(value)) not in self._copies:
            self.data.append(value)


def _is_wrapping(part: dict[str, Any]) -> bool:
    is_media = any(isinstance(part.get(name), str) for name in _MEDIA)
    return not is_media and not part.keys().isdisjoint((*_WRAPPED, *_DATA))
