import socket

import pytest

from htsm.driver.client import Client
from htsm.driver.protocol import ModelError
from htsm.environment.config import ModelConfig
from tests.driver.server import Raw, completion

NOW = (("Retry-After", "0"),)


def ask(url, name="scripted", **config):
    client = Client(url, name, ModelConfig(**config))
    try:
        return client.choose([{"role": "user", "content": "Hello"}], {"type": "object"}, 50)
    finally:
        client.close()


def failure(url, **options):
    with pytest.raises(ModelError) as caught:
        ask(url, **options)
    return caught.value


@pytest.mark.parametrize(
    "text", ['{"a": 1}', '```json\n{"a": 1}\n```\n', '<think>{"a": 2}</think>\n{"a": 1}']
)
def test_an_object_is_read_bare_fenced_or_after_thinking(server, text):
    server.say(text)
    assert ask(server.url) == {"a": 1}


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (Raw(200, ""), "model_bad_reply", "nothing"),
        (Raw(200, {"choices": []}), "model_bad_reply", "nothing"),
        (completion(None), "model_bad_reply", "nothing"),
        ("Sure, I will close it.", "model_bad_reply", "other than JSON"),
        ("[1]", "model_bad_reply", "other than JSON"),
        ('{"a": NaN}', "model_bad_reply", "JSON"),
        ('{"action": "clo', "model_bad_reply", "half a JSON object"),
        (completion('{"a": 1}', "length"), "model_bad_reply", "cut off"),
        (Raw(200, {"error": {"message": "out of memory"}}), "model_error", "out of memory"),
        (Raw(200, "<html>Welcome</html>"), "model_error", "OpenAI-compatible"),
        (Raw(200, '{"choices": [{"mess'), "model_error", "OpenAI-compatible"),
        (Raw(400, {"error": {"message": "exceeds the available context size"}}), "model_overflow", "context"),
        (Raw(400, {"error": {"code": "context_length_exceeded"}}), "model_overflow", "config.model.context"),
        (Raw(401, "no"), "model_auth", "$HTSM_MODEL_KEY"),
        (Raw(404, {"error": "no such model"}), "model_error", "--model"),
        (Raw(429, "slow down", (("Retry-After", "3600"),)), "model_rate_limited", "slow down"),
        (Raw(500, "boom"), "model_error", "boom"),
        (Raw(307, "", (("Location", "/elsewhere"),)), "model_error", "307"),
        (None, "model_down", "--model-url"),
    ],
)
def test_each_way_of_failing_has_its_code_and_its_cause(server, reply, code, words):
    server.say(reply)
    error = failure(server.url)
    assert (error.code, len(server.requests)) == (code, 1)
    assert words in str(error)


def test_a_server_that_is_down_is_named():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        error = failure(url)
    assert (error.code, url in str(error)) == ("model_down", True)


def test_a_busy_server_is_tried_again_a_bounded_number_of_times(server):
    server.say(Raw(503, "Loading model", NOW), Raw(429, "", NOW), {"a": 1})
    assert ask(server.url) == {"a": 1}
    server.say(*[Raw(429, "", NOW)] * 9)
    assert failure(server.url, retries=2).code == "model_rate_limited"
    assert len(server.script) == 6


def test_a_silent_server_meets_the_timeout(server):
    server.say(lambda handler: server.ended.wait(30) and None)
    assert failure(server.url, timeout="200ms").code == "model_slow"


def test_a_server_that_drips_bytes_meets_the_timeout(server):
    def drip(handler):
        handler.send_response(200)
        handler.end_headers()
        while not server.ended.wait(0.02):
            handler.wfile.write(b" ")

    server.say(drip)
    assert failure(server.url, timeout="300ms").code == "model_slow"


def test_an_answer_that_breaks_off_is_reported(server):
    def break_off(handler):
        handler.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 500\r\n\r\n{"choi')

    server.say(break_off)
    assert "broke off" in str(failure(server.url))


def test_options_that_the_server_objects_to_are_given_up(server):
    complaints = ("use max_completion_tokens", "temperature is unsupported", "unknown response_format")
    server.say(*[Raw(400, {"error": {"message": text}}) for text in complaints], {"a": 1})
    assert ask(server.url) == {"a": 1}
    last = server.requests[-1]
    assert (last["max_completion_tokens"], last["response_format"]) == (50, {"type": "json_object"})
    assert not {"temperature", "max_tokens"} & last.keys()


def test_the_key_comes_from_its_own_variable_and_is_never_quoted(server, monkeypatch):
    monkeypatch.setenv("MY_KEY", "made-up-key-123")
    server.say(Raw(401, {"error": {"message": "made-up-key-123 is wrong"}}))
    assert "made-up" not in str(failure(server.url, key_env="MY_KEY"))
    assert server.headers[0]["Authorization"] == "Bearer made-up-key-123"


def test_an_openai_account_is_not_shown_to_another_server(server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "made-up-account")
    server.say({})
    ask(server.url)
    assert "made-up" not in str(server.headers[0])


def test_the_name_may_be_left_out_when_the_server_has_one_model(server):
    server.say({})
    ask(server.url, None)
    assert server.requests[0]["model"] == "scripted"
    server.models.append("other")
    assert "scripted and other" in str(failure(server.url, name=None))


@pytest.mark.parametrize("ending", ["", "/", "/v1/", "/v1/chat/completions"])
def test_the_address_may_be_written_as_people_paste_it(server, ending):
    server.say(lambda handler: {"path": handler.path})
    assert ask(server.url.removesuffix("/v1") + ending) == {"path": "/v1/chat/completions"}


def test_an_address_without_a_scheme_or_with_a_login_is_refused_unquoted(server):
    for url in (server.url.removeprefix("http://"), server.url.replace("//", "//me:hidden@")):
        error = failure(url)
        assert error.code == "bad_model_url"
        assert "hidden" not in str(error)
    assert not server.requests
