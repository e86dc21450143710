import pytest

from aspectra import AspectraError
from aspectra.llm.endpoint import CONCURRENCY_VARIABLE, KEY_VARIABLE, TIMEOUT_VARIABLE, LlmEndpoint

URL = "http://localhost:8080/v1"


def test_environment_does_not_turn_llm_on(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "secret")
    monkeypatch.setenv("OPENAI_BASE_URL", URL)
    assert LlmEndpoint.from_parameters(None, None, None) is None


@pytest.mark.parametrize("url", [URL, f" {URL}/", f"{URL}/chat/completions", "http://localhost:8080"])
def test_forms_of_one_url_are_equal(url):
    assert LlmEndpoint.from_parameters(url, "m", None).url == URL


@pytest.mark.parametrize(
    "url",
    [
        "",
        "localhost:8080/secret",
        "ftp://localhost/secret",
        "http:///secret",
        "http://localhost:secret/v1",
        "http://[::1/secret",
        "http://local host/secret",
        "http://user:secret@localhost/v1",
        "http://localhost/v1?key=secret",
    ],
)
def test_invalid_url_is_rejected_without_being_quoted(url):
    with pytest.raises(AspectraError, match="`llm`") as error_info:
        LlmEndpoint.from_parameters(url, "m", None)
    assert "secret" not in repr((error_info.value, error_info.value.parameters))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ((URL, None, None), "needs `llm_model`"),
        ((URL, " ", None), "needs `llm_model`"),
        ((None, "m", None), "`llm_model` needs the server's address"),
        ((None, None, 5000), "`llm_budget` needs the server's address"),
        ((URL, "m", 0), "It counts tokens"),
    ],
)
def test_incomplete_parameters_are_rejected(parameters, message):
    with pytest.raises(AspectraError, match=message):
        LlmEndpoint.from_parameters(*parameters)


@pytest.mark.parametrize(
    ("variable", "value"),
    [(TIMEOUT_VARIABLE, "nan"), (TIMEOUT_VARIABLE, "1m"), (CONCURRENCY_VARIABLE, "0"), (KEY_VARIABLE, "a\nsecret")],
)
def test_invalid_variable_is_named(monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    with pytest.raises(AspectraError, match=variable) as error_info:
        LlmEndpoint.from_parameters(URL, "m", None)
    assert "secret" not in str(error_info.value)


def test_repr_omits_key(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, " secret\n")
    endpoint = LlmEndpoint.from_parameters(URL, "m", None)
    assert endpoint.api_key == "secret"
    assert "secret" not in repr(endpoint)


@pytest.mark.parametrize(
    ("url", "expected"),
    [(URL, False), ("http://[::1]:80", False), ("https://llm.invalid", False), ("http://llm.invalid", True)],
)
def test_only_plain_http_to_another_machine_is_exposed(url, expected):
    assert LlmEndpoint.from_parameters(url, "m", None).is_exposed == expected
