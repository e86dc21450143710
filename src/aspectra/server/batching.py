"""Dynamic batching: concurrent requests share one model call, which costs far less than a call for each."""

import asyncio
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, pairwise
from typing import Generic

import polars as pl

from aspectra.data.readers.records import flatten_record
from aspectra.errors import AspectraError
from aspectra.server.schemas import EmbedRequest, RequestT, parse_request, serialize_results
from aspectra.server.workers import run_in_worker, wrap_base_exceptions

# A request above either limit is not batched.
_MAX_BATCHED_BYTES = 32_000
_MAX_BATCHED_REVIEWS = 64

Outcome = bytes | Exception


class RequestBatcher(Generic[RequestT]):
    """Batches the small requests that arrive during a model call. A request to an idle model starts at once.

    Args:
        request_class: The schema of the request bodies.
        predict: Takes a request and returns a row for each of its reviews.
        large_request_executor: Runs the large requests, so that they do not delay the small ones.
        resolve_text: Takes a request with several `text` columns and returns their assignments to the model's. It runs
            for each request alone, because the roles can depend on the reviews.
    """

    def __init__(
        self,
        request_class: type[RequestT],
        predict: Callable[[RequestT], pl.DataFrame],
        large_request_executor: ThreadPoolExecutor,
        resolve_text: Callable[[RequestT], Sequence[str]],
    ) -> None:
        self._request_class = request_class
        self._predict = predict
        self._large_request_executor = large_request_executor
        self._resolve_text = resolve_text
        self._batch_start_time: float | None = None
        self._batch_executor = ThreadPoolExecutor(1)
        self._queue: list[tuple[RequestT, asyncio.Future[Outcome]]] = []
        self._queue_task: asyncio.Task[None] | None = None

    @property
    def batch_seconds(self) -> float:
        """How long the current batch has been running; 0 if there is none."""
        return 0.0 if self._batch_start_time is None else time.monotonic() - self._batch_start_time

    async def handle_request(self, body: bytes) -> bytes:
        """Return the response body for the request `body`.

        Raises:
            AspectraError: This request is invalid. An error in another request of its batch does not affect it.
        """
        loop = asyncio.get_running_loop()
        request = parse_request(self._request_class, body) if len(body) <= _MAX_BATCHED_BYTES else None
        if request is None or not 0 < len(request.reviews) <= _MAX_BATCHED_REVIEWS:
            return await run_in_worker(self._large_request_executor, self._process_unbatched, body)
        if request.has_several_text_columns:
            request = await run_in_worker(self._batch_executor, self._assign_text_columns, request)
        future = loop.create_future()
        self._queue.append((request, future))
        if self._queue_task is None:
            self._queue_task = loop.create_task(self._process_queue())
        if isinstance(outcome := await future, Exception):
            raise outcome
        return outcome

    def _assign_text_columns(self, request: RequestT) -> RequestT:
        return request.model_copy(update={"text": list(self._resolve_text(request))})

    def _process_unbatched(self, body: bytes) -> bytes:
        request = parse_request(self._request_class, body)
        if request.has_several_text_columns:
            request = self._assign_text_columns(request)
        return self._predict_batch([request])[0]

    async def _process_queue(self) -> None:
        try:
            while self._queue:
                requests, futures = zip(*self._queue, strict=True)
                self._queue, self._batch_start_time = [], time.monotonic()
                try:
                    outcomes = await run_in_worker(self._batch_executor, self._process_requests, list(requests))
                except Exception as error:  # noqa: BLE001  (`handle_request` raises it)
                    outcomes = [error] * len(futures)
                for future, outcome in zip(futures, outcomes, strict=True):
                    if not future.cancelled():
                        future.set_result(outcome)
        finally:
            self._queue_task = self._batch_start_time = None

    def _process_requests(self, requests: list[RequestT]) -> list[Outcome]:
        """Run one batch for each group of compatible requests, and return the outcomes in request order."""
        indices_by_key: dict[Hashable, list[int]] = {}
        for index, request in enumerate(requests):
            indices_by_key.setdefault(_get_batch_key(request), []).append(index)
        outcomes: dict[int, Outcome] = {}
        for indices in indices_by_key.values():
            outcomes.update(zip(indices, self._run_with_bisection([requests[index] for index in indices]), strict=True))
        return [outcomes[index] for index in range(len(requests))]

    def _run_with_bisection(self, requests: list[RequestT]) -> list[Outcome]:
        """Run a batch. On failure, retry each half, until every error is attributed to a single request."""
        try:
            with wrap_base_exceptions():
                return list(self._predict_batch(requests))
        except Exception as error:  # noqa: BLE001  (`handle_request` raises it)
            if len(requests) == 1:
                return [error]
            midpoint = len(requests) // 2
            return self._run_with_bisection(requests[:midpoint]) + self._run_with_bisection(requests[midpoint:])

    def _predict_batch(self, requests: list[RequestT]) -> list[bytes]:
        reviews = [review for request in requests for review in request.reviews]
        results = self._predict(requests[0].model_copy(update={"reviews": reviews}))
        offsets = accumulate((len(request.reviews) for request in requests), initial=0)
        text = requests[0].text if requests[0].has_several_text_columns else None
        return [serialize_results(results.slice(start, end - start), text) for start, end in pairwise(offsets)]


def _get_batch_key(request: EmbedRequest) -> Hashable:
    """Return a key of the options and columns, so that one request's field never masks another's missing field."""
    records = [review for review in request.reviews if isinstance(review, dict)]
    try:
        columns = frozenset(column for record in records for column in flatten_record(record))
    except AspectraError:
        return id(request)
    return repr(vars(request) | {"reviews": None}), bool(records), columns
