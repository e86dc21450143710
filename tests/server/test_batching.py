import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl

from aspectra import AspectraError
from aspectra.server.batching import RequestBatcher
from aspectra.server.schemas import RateRequest
from aspectra.server.workers import WorkerError


def send_concurrently(*bodies):
    """Send `bodies` at once to a mock model that echoes its input. Return its calls and each request's outcome."""
    calls = []

    def predict_echo(request):
        calls.append(request.reviews)
        if "invalid" in request.reviews:
            raise AspectraError("invalid")
        if "panic" in request.reviews:
            raise pl.exceptions.PanicException("panic")
        return pl.DataFrame({"echo": list(map(str, request.reviews))})

    async def send_requests():
        batcher = RequestBatcher(RateRequest, predict_echo, ThreadPoolExecutor(1), lambda request: request.text)
        requests = [batcher.handle_request(json.dumps(body).encode()) for body in bodies]
        return await asyncio.gather(*requests, return_exceptions=True)

    outcomes = [
        [result["echo"] for result in json.loads(outcome)["results"]] if isinstance(outcome, bytes) else outcome
        for outcome in asyncio.run(send_requests())
    ]
    return calls, outcomes


def test_queued_requests_share_one_call():
    calls, outcomes = send_concurrently({"reviews": ["a", "b"]}, {"reviews": ["c"]}, {"reviews": ["d"]})
    assert calls == [["a", "b", "c", "d"]]
    assert outcomes == [["a", "b"], ["c"], ["d"]]


def test_requests_with_different_options_or_fields_are_not_batched():
    review_lists = [["a"], ["b"], [{"title": "c"}], [{"title": "d", "stars": 1}]]
    calls, _ = send_concurrently(*({"reviews": reviews, "evidence": reviews == ["b"]} for reviews in review_lists))
    assert calls == review_lists


def test_panic_affects_only_its_request():
    _, (first, second, third) = send_concurrently({"reviews": ["a"]}, {"reviews": ["panic"]}, {"reviews": ["c"]})
    assert (first, type(second), third) == (["a"], WorkerError, ["c"])


def test_failure_outside_model_call_is_delivered(monkeypatch):
    def raise_panic(_):
        raise pl.exceptions.PanicException("panic")

    monkeypatch.setattr("aspectra.server.batching._get_batch_key", raise_panic)
    _, outcomes = send_concurrently({"reviews": ["a"]}, {"reviews": ["b"]})
    assert list(map(type, outcomes)) == [WorkerError] * 2


def test_error_affects_only_its_request():
    _, (first, second, third) = send_concurrently({"reviews": ["a"]}, {"reviews": ["invalid"]}, {"reviews": ["c"]})
    assert (first, type(second), third) == (["a"], AspectraError, ["c"])
