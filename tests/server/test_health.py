import asyncio
import threading
from pathlib import Path

import httpx
import polars as pl
import pytest

from aspectra import Rater
from aspectra.server.app import create_app

SAVED_MODEL = Path(__file__).parents[1] / "saved" / "format-1" / "fast"
REQUESTS = {
    "batched": ("rate", {"json": {"reviews": ["Zanzibar"]}}),
    "large": ("rate", {"json": {"reviews": ["Zanzibar"] * 100}}),
    "upload": ("files/rate", {"files": {"file": ("a.csv", "title,review\nBad,Zanzibar\n")}}),
}


def run_with_client(rater, send_requests):
    async def open_client():
        transport = httpx.ASGITransport(create_app(rater))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client, asyncio.timeout(60):
            await send_requests(client)

    asyncio.run(open_client())


async def get_health(client):
    response = await client.get("health")
    return response.status_code, response.json()["status"]


@pytest.mark.parametrize("request_kind", REQUESTS)
@pytest.mark.parametrize("error_class", [pl.exceptions.PanicException, SystemExit, StopIteration, ValueError])
def test_health_follows_model_failure_and_recovery(monkeypatch, caplog, request_kind, error_class):
    rater, (path, arguments) = Rater.load(SAVED_MODEL), REQUESTS[request_kind]

    error = error_class("Zanzibar")

    def raise_error(*_, **__):
        raise error

    async def send_requests(client):
        monkeypatch.setattr(rater, "predict_table", raise_error)
        assert (await client.post(path, **arguments)).status_code == 500
        assert await get_health(client) == (503, "failing")
        monkeypatch.undo()
        assert await get_health(client) == (200, "ok")
        assert (await client.post(path, **arguments)).status_code == 200

    run_with_client(rater, send_requests)
    assert error_class.__name__ in caplog.text
    assert "Zanzibar" not in caplog.text


def test_health_reports_stalled_batch(monkeypatch):
    rater, started, released = Rater.load(SAVED_MODEL), threading.Event(), threading.Event()
    predict_table = rater.predict_table

    def predict_after_release(*arguments, **options):
        started.set()
        released.wait(60)
        return predict_table(*arguments, **options)

    async def send_requests(client):
        pending_request = asyncio.create_task(client.post("rate", json={"reviews": ["Good"]}))
        await asyncio.to_thread(started.wait, 60)
        assert await get_health(client) == (200, "ok")
        monkeypatch.setattr("aspectra.server.health.STALL_TIMEOUT_SECONDS", 0)
        assert await get_health(client) == (503, "stalled")
        released.set()
        assert (await pending_request).status_code == 200
        assert await get_health(client) == (200, "ok")

    monkeypatch.setattr(rater, "predict_table", predict_after_release)
    run_with_client(rater, send_requests)
