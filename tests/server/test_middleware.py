import asyncio
import http.client
import json
from contextlib import closing

import httpx
import pytest

from aspectra.server.app import create_app

MULTIPART_HEADER = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'


@pytest.mark.parametrize("path", ["/rate", "/files/rate"])
@pytest.mark.parametrize("chunked", [False, True])
def test_oversized_body_is_rejected_before_it_is_complete(server, path, chunked):
    address = server.client.base_url
    with closing(http.client.HTTPConnection(address.host, address.port, timeout=60)) as connection:
        connection.putrequest("POST", path)
        connection.putheader("Content-Type", "multipart/form-data; boundary=b")
        connection.putheader(*(("Transfer-Encoding", "chunked") if chunked else ("Content-Length", "2000001")))
        connection.endheaders()
        if chunked:
            connection.send(b"%x\r\n%s\r\n" % (2_000_001, MULTIPART_HEADER.ljust(2_000_001, b"a")))
        response = connection.getresponse()
        assert response.status == 413
        detail = json.load(response)["detail"]
        assert "2 MB" in detail
        assert "--" not in detail


def test_body_at_size_limit_is_accepted(server):
    assert server.client.post("rate", content=b'{"reviews": ["a"]}'.ljust(2_000_000)).status_code == 200


@pytest.mark.parametrize(("method", "path"), [("GET", "model"), ("GET", "openapi.json"), ("POST", "embed")])
def test_routes_require_token(token_server, method, path):
    def get_status(authorization):
        headers = {"Authorization": authorization.encode()} if authorization else {}
        return token_server.client.request(method, path, json={"reviews": ["a"]}, headers=headers).status_code

    assert [get_status(authorization) for authorization in (None, "Bearer wröng", token_server.token)] == [401] * 3
    assert get_status(f"Bearer {token_server.token}") == 200


def test_health_requires_no_token(token_server):
    assert token_server.client.get("health").status_code == 200


def test_host_header_must_be_loopback_without_token(server):
    names = ["localhost:8000", "[::1]:8000", "rebound.example"]
    assert [server.client.get("model", headers={"Host": name}).status_code for name in names] == [200, 200, 400]


def test_review_text_is_not_logged_or_stored(server):
    review_text = "Zanzibar quokka"
    files = {
        "file": (
            "reviews.csv",
            "title,review,when\n" + f"{review_text},{review_text},2024-01-01\n" * 200 + f"a,b,{review_text}\n",
        )
    }
    responses = [
        server.client.post("rate", json={"reviews": [review_text]}, params={"review": review_text}),
        server.client.post("rate", json={"reviews": [{"title": "", "review": "", "stars": review_text}]}),
        server.client.post("files/report", files=files, data={"date": "when"}),
        server.client.post("files/report", files=files, data={"date": "title"}),
    ]
    assert [response.status_code for response in responses] == [200, 422, 200, 422]
    assert len(server.log_path.read_text().splitlines()) == 1
    assert list(server.temporary_directory.iterdir()) == []


def test_unhandled_exception_is_logged_without_its_message(rater, monkeypatch, caplog):
    def raise_with_review(reviews):
        raise ValueError(reviews[0])

    async def post_review(review):
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app(rater))) as client:
            return await client.post("http://localhost/rate", json={"reviews": [review]})

    monkeypatch.setattr("aspectra.server.app.open_table", raise_with_review)
    response = asyncio.run(post_review("Zanzibar"))
    assert response.status_code == 500
    assert "ValueError" in caplog.text
    assert "Zanzibar" not in caplog.text + response.text
