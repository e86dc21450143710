import pytest

from .conftest import create_client


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({"Host": "other.example"}, 400),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:3000"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "document"}, 403),
        ({"Sec-Fetch-Site": "same-origin", "Origin": "http://localhost"}, 200),
    ],
)
def test_only_own_page_can_read_and_write(client, headers, expected_status):
    assert client.get("projects", headers=headers).status_code == expected_status
    response = client.post("projects", files={"files": ("a.csv", "review\nRude staff.\n")}, headers=headers)
    assert response.status_code == expected_status
    assert len(client.get("projects").json()) == (expected_status == 200)


def test_other_site_can_link_to_page_but_not_frame_it(client):
    for destination, expected_status in (("document", 200), ("iframe", 403)):
        headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": destination}
        assert client.get("http://localhost/", headers=headers).status_code == expected_status
    assert client.get("http://localhost/").headers["Content-Security-Policy"] == "frame-ancestors 'self'"


def test_token_is_exchanged_for_cookie(tmp_path):
    client = create_client(tmp_path, token='a;"%41')
    assert client.post("session", headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert client.get("projects").status_code == 401
    response = client.post("session", headers={"Authorization": 'Bearer a;"%41'})
    assert {"HttpOnly", "SameSite=strict"} <= set(response.headers["Set-Cookie"].split("; "))
    assert client.get("projects").json() == []
    assert client.get("projects", headers={"Cookie": "aspectra_token=%ff"}).status_code == 401


def test_address_other_than_loopback_needs_token(cli, tmp_path, monkeypatch):
    monkeypatch.delenv("ASPECTRA_TOKEN", raising=False)
    monkeypatch.setattr("socket.create_server", lambda *_, **__: pytest.fail("The address must not be bound."))
    result = cli("app", tmp_path / "app", "--host", "0.0.0.0", "--no-browser")
    assert result.returncode == 2
    assert "needs a token" in result.stderr
    assert not (tmp_path / "app").exists()
