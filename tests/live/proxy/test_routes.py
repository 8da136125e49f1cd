"""Where a request would go. Nothing is sent."""

import pytest

from acmctl.base.errors import AcmError
from acmctl.live.proxy.routes import ANTHROPIC, CHATGPT, OPENAI, Upstreams, is_too_long_error


@pytest.mark.parametrize(
    ("target", "headers", "url"),
    [
        ("/v1/messages?beta=true", {}, f"{ANTHROPIC}/v1/messages?beta=true"),
        ("/v1/models", {"anthropic-version": "1"}, f"{ANTHROPIC}/v1/models"),
        ("/v1/models", {"authorization": "Bearer sk-ant-dummy"}, f"{ANTHROPIC}/v1/models"),
        ("/v1/models", {"authorization": "Bearer dummy"}, f"{OPENAI}/models"),
        ("/v1/chat/completions?a=1", {"x-api-key": "dummy"}, f"{OPENAI}/chat/completions?a=1"),
        ("/v1/responses", {"chatgpt-account-id": "1"}, f"{CHATGPT}/responses"),
    ],
)
def test_the_default_upstream_is_the_provider_that_the_request_is_for(target, headers, url):
    assert Upstreams().url(target, headers) == url


@pytest.mark.parametrize("ending", ["", "/", "/v1", "/v1/"])
@pytest.mark.parametrize("path", ["/v1/messages", "/v1/responses", "//other.test/x"])
def test_a_named_upstream_serves_every_route(ending, path):
    assert Upstreams.at(f"http://mock.test:9{ending}").url(path, {}) == f"http://mock.test:9{path}"


@pytest.mark.parametrize(
    "url", ["mock.test", "ftp://a.test", "http://a.test:x", "http://:secret@a.test", "http://a.test?key=secret"]
)
def test_a_bad_upstream_is_refused_without_being_quoted(url):
    with pytest.raises(AcmError, match="not a base URL") as error:
        Upstreams.at(url)
    assert "secret" not in str(error.value)


@pytest.mark.parametrize(
    ("message", "for_length"),
    [
        ("prompt is too long: 210000 tokens > 200000 maximum", True),
        ("input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000", True),
        ("This model's maximum context length is 8192 tokens.", True),
        ("Your input exceeds the context window of this model.", True),
        ("Input tokens exceed the configured limit of 272000 tokens.", True),
        ("The input token count (9) exceeds the maximum number of tokens allowed (8).", True),
        ("Input is too long for requested model.", True),
        ("the request exceeds the available context size", True),
        ("prompt too long; exceeded max context length by 12 tokens", True),
        ("The number of tokens to keep from the initial prompt is greater than the context length", True),
        ("Trying to keep the first 5000 tokens when context the overflows.", True),
        ("The decoder prompt (length 9) is longer than the maximum model length of 8.", True),
        ("prompt token count of 9 exceeds the limit of 8", True),
        ("invalid params, context window exceeds limit (2013)", True),
        ("Too many tokens, please wait before trying again.", False),
        ("The number of tools exceeds the limit of 128", False),
        ("trigger.input_tokens: must be at least 50000", False),
        ("max_tokens: 99999 > 64000, which is the maximum allowed number of output tokens", False),
    ],
)
def test_a_refusal_for_length_is_known_in_each_wording(message, for_length):
    assert {is_too_long_error(status, message.encode()) for status in (400, 422, 500, 503)} == {for_length}
    assert not is_too_long_error(429, message.encode())
