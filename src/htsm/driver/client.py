"""One JSON object from an OpenAI-compatible server, or an error that says what went wrong."""

import contextlib
import os
import time
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import msgspec
import openai

from htsm.driver.completions import Message, object_in
from htsm.driver.protocol import BadReply, ChatMessage, CutOff, ModelError
from htsm.driver.server_errors import Refused
from htsm.environment.config import ModelConfig
from htsm.environment.durations import seconds
from htsm.text import brief, listed

_MOST_BYTES = 4 * 1024 * 1024
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_MOST_THINKING = 32768
"""The tokens up to which the limit on a reply is raised for a model that thinks."""

_Schema = dict[str, Any]
_FORMATS: tuple[Callable[[_Schema], _Schema | None], ...] = (
    lambda schema: {"type": "json_schema", "json_schema": {"name": "step", "strict": True, "schema": schema}},
    lambda schema: {"type": "json_object", "schema": schema},
    lambda _: {"type": "json_object"},
    lambda _: None,
)
"""The values of `response_format`, best first. The second is llama-cpp-python's."""


class _Choice(msgspec.Struct):
    message: Message | None = None
    finish_reason: str | None = None
    error: Any = None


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
        self._parameters: dict[str, Any] = {"temperature": 0} | config.parameters
        self._format, self._format_has_worked = 0, False
        self._thinking_tokens = 0
        self._api = openai.OpenAI(
            base_url=self.url,
            api_key="none",
            max_retries=0,
            http_client=openai.DefaultHttpxClient(
                follow_redirects=False,
                trust_env=urlsplit(self.url).hostname not in _LOOPBACK,
                event_hooks={"request": [self._replace_headers]},
            ),
        )

    def _replace_headers(self, request: Any) -> None:
        """Send none of the library's headers: it makes some from OPENAI_* variables, whichever server this is."""
        request.headers.clear()
        request.headers.update(
            {
                "Host": request.url.netloc.decode("ascii"),
                "Accept": "application/json",
                "User-Agent": "htsm",
                # The library reads this back from the request, to learn that it is not to parse the answer.
                "X-Stainless-Raw-Response": "stream",
                "Authorization": f"Bearer {self._key or 'none'}",
            }
        )
        if request.content:
            request.headers.update(
                {"Content-Type": "application/json", "Content-Length": str(len(request.content))}
            )

    def close(self) -> None:
        self._api.close()

    def choose(self, messages: list[ChatMessage], schema: dict[str, Any], most_tokens: int) -> dict[str, Any]:
        """The reply as a JSON object. Whether it fits the schema is for the caller to check.

        `most_tokens` is what the answer needs; thinking gets more. `config.model.timeout` covers the whole call.
        """
        deadline = time.monotonic() + seconds(self._config.timeout)
        try:
            self._name = self._name or self._only_model(deadline)
            return self._answer(messages, schema, most_tokens, deadline)
        except Refused as refused:
            raise refused.explained(self.url, self._config, self._quote) from None

    def _answer(self, messages: list[ChatMessage], schema: _Schema, least: int, deadline: float) -> _Schema:
        """Unless a limit is set, look for one that the thinking fits in and that the server's context allows."""
        limit = self._config.reply_tokens or max(least, self._thinking_tokens)
        too_few, too_many = 0, 0
        while True:
            try:
                choice = self._complete(messages, schema, limit, deadline)
            except Refused as refused:
                if not refused.is_overflow or limit <= least or self._config.reply_tokens:
                    raise
                too_many, self._thinking_tokens = limit, 0
            else:
                message = choice.message or Message()
                if message.refusal:
                    raise BadReply(f"The model declined: {self._quote(message.refusal)}")
                if choice.finish_reason != "length":
                    self._thinking_tokens = limit if limit > least else 0
                    return object_in(message)
                if message.answer.startswith("{"):
                    # Some servers let a model pad a whole answer with spaces until the limit.
                    with contextlib.suppress(BadReply):
                        return object_in(message)
                too_few = limit
                if self._config.reply_tokens or not message.may_be_thinking or limit >= _MOST_THINKING:
                    break
            if too_few and too_many and too_many - too_few <= least:
                break
            limit = max(least, (too_few + too_many) // 2) if too_many else min(8 * limit, _MOST_THINKING)
        remedy = (
            "the server's context has no room for more" if too_many else "config.model.reply_tokens sets that"
        )
        raise CutOff(f"The reply was cut off at {too_few} tokens; {remedy}.")

    def _complete(self, messages: list[ChatMessage], schema: _Schema, limit: int, deadline: float) -> _Choice:
        """Ask with each format in turn, until the server takes one. If it takes none, the first error stands."""
        first: Refused | None = None
        for at in range(self._format, len(_FORMATS)):
            send = partial(self._send, messages, _FORMATS[at](schema), limit)
            try:
                choices = self._call(send, deadline, patient=first is None).choices
            except Refused as refused:
                if not refused.may_be_the_schema or "response_format" in self._parameters:
                    raise
                first = first or refused
                continue
            # A server that has taken a format before objects to this one schema, or failed for a moment.
            if not self._format_has_worked and (
                first is None or not first.may_pass or first.names_the_schema
            ):
                self._format, self._format_has_worked = at, True
            if not choices:
                raise BadReply(f"The server at {self.url} answered with nothing.")
            if choices[0].error:
                raise Refused(200, choices[0].error)
            return choices[0]
        assert first
        raise first

    def _send(self, messages: list[ChatMessage], format: _Schema | None, limit: int, timeout: float) -> Any:
        options = {
            self._limit_option: limit,
            "response_format": format,
            "messages": messages,
        } | self._parameters
        body = {name: value for name, value in options.items() if value is not None}
        create: Any = self._api.chat.completions.with_streaming_response.create
        # As extra_body the library passes these on unexamined, which is far quicker for a large schema.
        return create(model=self._name, messages=[], timeout=timeout, extra_body=body)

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

    def _call(self, send: Callable[[float], Any], deadline: float, patient: bool = True) -> _Answer:
        """Ask again while the error may pass. Unless `patient`, an error that may be the schema's is final."""
        waits = 0
        while True:
            try:
                return self._call_once(send, deadline)
            except Refused as refused:
                if refused.status in (400, 422) and self._drop_refused_option(refused):
                    continue
                wait = refused.wait(0.5 * 2**waits)
                waits += 1
                is_final = refused.may_be_the_schema and (not patient or refused.names_the_schema)
                may_retry = waits <= self._config.retries and time.monotonic() + wait < deadline
                if is_final or not refused.may_pass or not may_retry:
                    raise
                time.sleep(wait)

    def _call_once(self, send: Callable[[float], Any], deadline: float) -> _Answer:
        try:
            with send(max(0.001, deadline - time.monotonic())) as response:
                return self._read(response, deadline)
        except openai.APITimeoutError:
            raise self._slow() from None
        except openai.APIConnectionError:
            text = f"No model server answers at {self.url}. Start it, or correct --model-url."
            raise ModelError(text, "model_down") from None
        except openai.APIStatusError as error:
            raise Refused(error.status_code, error.body, error.response.headers.get("retry-after")) from None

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
            answer = msgspec.json.decode(self._without_key(body.decode("utf-8-sig")), type=_Answer)
        except (ValueError, msgspec.DecodeError, RecursionError):
            raise ModelError(
                f"{self.url} does not answer like an OpenAI-compatible server: "
                f"{self._quote(body.decode(errors='replace'))}. Check the address; most end in /v1."
            ) from None
        if answer.error:
            # A gateway that has already sent 200 gives the real status in the body.
            status = answer.error.get("code") if isinstance(answer.error, dict) else None
            raise Refused(status if type(status) is int and 400 <= status < 600 else 200, answer.error)
        return answer

    def _drop_refused_option(self, refused: Refused) -> bool:
        """Stop sending an option of ours that the server objects to. Returns whether that changed anything."""
        complaint = "" if refused.is_overflow else str(refused.body)
        if "max_completion_tokens" in complaint and self._limit_option == "max_tokens":
            self._limit_option = "max_completion_tokens"
        elif (
            "temperature" in complaint
            and "temperature" in self._parameters.keys() - self._config.parameters.keys()
        ):
            del self._parameters["temperature"]
        else:
            return False
        return True

    def _slow(self) -> ModelError:
        return ModelError(
            f"The model took longer than {self._config.timeout}. Raise config.model.timeout.",
            "model_slow",
        )

    def _without_key(self, text: str) -> str:
        """Hide the API key, which some servers quote back. A short one is a placeholder and may be a common word."""
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def _quote(self, text: str) -> str:
        return brief(self._without_key(text))
