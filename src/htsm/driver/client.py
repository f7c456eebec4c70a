"""One JSON object from an OpenAI-compatible server, or an error that says what went wrong."""

import json
import os
import re
import time
from typing import Any
from urllib.parse import urlsplit

import msgspec
import openai

from htsm.driver.protocol import BadReply, ChatMessage, ModelError, Overflow
from htsm.environment.config import ModelConfig
from htsm.environment.durations import seconds
from htsm.text import brief, listed

_MOST_BYTES = 4 * 1024 * 1024
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_TEMPORARY_STATUSES = (429, 502, 503, 504)
_OVERFLOW = re.compile(r"context.(size|length|window)|too many tokens|prompt is too long", re.IGNORECASE)
# Some models put their reasoning before the JSON, or a code fence around it.
_WRAPPED = re.compile(r"\s*(?:<think>.*?</think>)?\s*(?:```(?:json)?(.*)```\s*|(.*))", re.DOTALL)


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Model(msgspec.Struct):
    id: str


class _Answer(msgspec.Struct):
    choices: list[_Choice] | None = None
    data: list[_Model] | None = None
    error: Any = None


def _checked_url(url: str, key_env: str) -> str:
    try:
        parts = urlsplit(url.strip())
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise ModelError("The model's address is not a URL such as http://HOST:PORT/v1.", "bad_model_url")
    if parts.username or parts.password or parts.query:
        text = f"The model's address cannot hold a login or a query. Put the key in ${key_env}."
        raise ModelError(text, "bad_model_url")
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path or '/v1'}"


class Client:
    def __init__(self, url: str, name: str | None, config: ModelConfig) -> None:
        self.url = _checked_url(url, config.key_env)
        self._name, self._config = name, config
        self._key = os.environ.get(config.key_env, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(
                f"${config.key_env} holds characters that no key has. Set it again.", "model_auth"
            )
        self._limit_option = "max_tokens"
        self._options: dict[str, Any] = {"temperature": 0}
        self._formats = ["json_schema", "json_object", "text"]
        # The library would otherwise send the user's OpenAI key and account to whichever server this is.
        self._api = openai.OpenAI(
            base_url=self.url,
            api_key=self._key or "none",
            default_headers={"OpenAI-Organization": openai.omit, "OpenAI-Project": openai.omit},  # type: ignore[dict-item]
            max_retries=0,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False, trust_env=urlsplit(self.url).hostname not in _LOOPBACK
            ),
        )

    def close(self) -> None:
        self._api.close()

    def choose(self, messages: list[ChatMessage], schema: dict[str, Any], most_tokens: int) -> dict[str, Any]:
        """The reply as a JSON object. Whether it fits the schema is for the caller to check."""
        text = self.complete(messages, schema, most_tokens)
        found = _WRAPPED.fullmatch(text)
        try:
            reply = msgspec.json.decode((found and (found[1] or found[2])) or "", type=dict[str, Any])
        except (msgspec.DecodeError, RecursionError):
            what = "half a JSON object" if text.lstrip().startswith("{") else "something other than JSON"
            raise BadReply(f"The model answered with {what}: {brief(text, 80)}") from None
        return reply

    def complete(self, messages: list[ChatMessage], schema: dict[str, Any] | None, most_tokens: int) -> str:
        """The text of the reply. `config.model.timeout` covers the whole call, waits included."""
        deadline = time.monotonic() + seconds(self._config.timeout)
        self._name = self._name or self._only_model(deadline)

        def send(timeout: float) -> Any:
            options: dict[str, Any] = self._options | {self._limit_option: most_tokens}
            if schema and self._formats[0] != "text":
                options["response_format"] = {"type": self._formats[0]}
            if schema and self._formats[0] == "json_schema":
                options["response_format"]["json_schema"] = {"name": "step", "strict": True, "schema": schema}
            create: Any = self._api.chat.completions.with_streaming_response.create
            # As extra_body the library passes these on unexamined, which is far quicker for a large schema.
            return create(
                model=self._name, messages=[], timeout=timeout, extra_body=options | {"messages": messages}
            )

        choices = self._call(send, deadline).choices
        if not choices:
            raise BadReply(f"The server at {self.url} answered with nothing.")
        message = choices[0].message
        if message.refusal:
            raise BadReply(f"The model declined: {self._quote(message.refusal)}")
        if choices[0].finish_reason == "length":
            raise BadReply(f"The reply was cut off at {most_tokens} tokens; config.model.context sets that.")
        if not message.content or message.content.isspace():
            raise BadReply("The model answered with nothing.")
        return self._without_key(message.content)

    def _only_model(self, deadline: float) -> str:
        models = self._api.models.with_streaming_response
        names = [
            model.id for model in self._call(lambda wait: models.list(timeout=wait), deadline).data or ()
        ]
        if len(names) != 1:
            offered = f" It has {self._quote(listed(names))}." if names else ""
            raise ModelError(
                f"Say which model to use, with --model or config.model.name.{offered}", "no_model"
            )
        return names[0]

    def _call(self, send: Any, deadline: float) -> _Answer:
        waits = 0
        while True:
            try:
                with send(max(0.001, deadline - time.monotonic())) as response:
                    return self._read(response, deadline)
            except openai.APITimeoutError:
                raise self._slow() from None
            except openai.APIConnectionError:
                text = f"No model server answers at {self.url}. Start it, or correct --model-url."
                raise ModelError(text, "model_down") from None
            except openai.APIStatusError as error:
                if error.status_code in (400, 422) and self._drop_refused_option(str(error.body)):
                    continue
                wait = _retry_after(error.response.headers.get("retry-after"), 0.5 * 2**waits)
                waits += 1
                may_retry = waits <= self._config.retries and time.monotonic() + wait < deadline
                if error.status_code not in _TEMPORARY_STATUSES or not may_retry:
                    raise self._failure(error.status_code, error.body) from None
                time.sleep(wait)

    def _read(self, response: Any, deadline: float) -> _Answer:
        """Read by our own deadline. The library's timeout is for each read, so a slow trickle never trips it."""
        body = bytearray()
        try:
            for chunk in response.iter_bytes():
                body += chunk
                if time.monotonic() > deadline or len(body) > _MOST_BYTES:
                    break
        # The errors of the library's HTTP client have no base class that the library exports.
        except Exception:
            if time.monotonic() < deadline:
                raise ModelError(f"The server at {self.url} broke off its answer.", "model_down") from None
        if time.monotonic() >= deadline:
            raise self._slow()
        if not body.strip():
            return _Answer()
        try:
            answer = msgspec.json.decode(body, type=_Answer)
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise ModelError(
                f"{self.url} does not answer like an OpenAI-compatible server: "
                f"{self._quote(body.decode(errors='replace'))}. Check the address; most end in /v1."
            ) from None
        if answer.error:
            raise self._failure(200, answer.error)
        return answer

    def _drop_refused_option(self, complaint: str) -> bool:
        """Stop sending an option that the server objects to. Returns whether anything changed, and so may help."""
        if _OVERFLOW.search(complaint):
            return False
        if "max_completion_tokens" in complaint and self._limit_option == "max_tokens":
            self._limit_option = "max_completion_tokens"
        elif "temperature" in complaint and self._options:
            self._options = {}
        elif re.search("response_format|json_schema", complaint) and len(self._formats) > 1:
            del self._formats[0]
        else:
            return False
        return True

    def _slow(self) -> ModelError:
        return ModelError(
            f"The model took longer than {self._config.timeout}. Raise config.model.timeout.",
            "model_slow",
        )

    def _failure(self, status: int, body: Any) -> ModelError:
        detail = body.get("message", body) if isinstance(body, dict) else body
        said = self._quote(detail if isinstance(detail, str) else json.dumps(detail))
        answered = f"The server at {self.url} answered {status} ({said})."
        if status == 413 or (status != 429 and _OVERFLOW.search(str(body))):
            return Overflow(f"{answered} Give it a longer context, or lower config.model.context.")
        if status in (401, 403):
            return ModelError(f"{answered} Put a valid key in ${self._config.key_env}.", "model_auth")
        if status == 429:
            return ModelError(f"{answered} It is limiting requests; try again later.", "model_rate_limited")
        if status in _TEMPORARY_STATUSES:
            return ModelError(f"{answered} It is loading or busy; try again later.", "model_down")
        advice = "Check --model-url and --model." if 300 <= status < 500 else "See its log."
        return ModelError(f"{answered} {advice}")

    def _without_key(self, text: str) -> str:
        """Hide the API key, which some servers quote back. A short one is a placeholder and may be a common word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _quote(self, text: str) -> str:
        return brief(self._without_key(text))


def _retry_after(header: str | None, otherwise: float) -> float:
    return float(header) if header and re.fullmatch(r"\d{1,9}(\.\d+)?", header) else otherwise
