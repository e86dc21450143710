"""Running tasks against an endpoint, with a cache, a token budget and a limit on failures."""

import json
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

from aspectra.errors import AspectraError, require_extra
from aspectra.llm.endpoint import LlmEndpoint
from aspectra.llm.replies import Failure, Reply
from aspectra.llm.tasks import BATCH_SIZE, Item, Task, format_items, serialize_item, split_batches
from aspectra.progress import report_info, report_warning, track_stage
from aspectra.training.pretrained.cache import OutputCache, compute_key, open_cache

if TYPE_CHECKING:
    from aspectra.llm.client import ChatClient

_CACHE_FILE = "llm-replies.sqlite"
_MAX_REPLY_TOKENS = 2048  # several times an answer's length, for a model that reasons first
_MAX_FAILED_SHARE = 0.25  # of the items so far
_MIN_FAILURES_TO_STOP = 5  # before the last request; a few failures at the start may be chance
_POLL_SECONDS = 0.2  # between checks for cancellation


class UnusableRepliesError(AspectraError):
    """The endpoint responds, but too many of its replies cannot be used."""


class UnusableContentError(UnusableRepliesError):
    """The main cause is an invalid, cut-off or refused reply, which other items might not get."""


@dataclass(frozen=True)
class _Request:
    """The cache keys of a batch's items. `reserved_tokens` is the most that the request can cost."""

    keys: Sequence[bytes]
    reserved_tokens: int = 0
    is_retry: bool = False


class LlmSession:
    """All the requests of one run, which share the budget of `endpoint`.

    Attributes:
        endpoint: The server and the limits.
        used_tokens: The tokens that the server has reported, or estimates where it has not.

    Raises:
        AspectraError: The `llm` extra is not installed.
    """

    def __init__(self, endpoint: LlmEndpoint) -> None:
        with require_extra("llm"):
            from aspectra.llm.client import open_client

        self._open_client = open_client
        self.endpoint = endpoint
        self.used_tokens = 0
        if endpoint.is_exposed:
            report_warning(f"{endpoint.url} is not https, so the reviews and any key cross the network unencrypted.")

    @classmethod
    def from_parameters(cls, llm: str | None, llm_model: str | None, llm_budget: int | None) -> Self | None:
        """Return a session of `LlmEndpoint.from_parameters`, which has the same parameters, or None without `llm`."""
        endpoint = LlmEndpoint.from_parameters(llm, llm_model, llm_budget)
        return cls(endpoint) if endpoint else None

    def run_task(self, task: Task, items: Sequence[Item]) -> list[Any]:
        """Announce the cost, and request the answers that are not cached. Each reply is cached as it arrives.

        Args:
            task: The question.
            items: What it is asked about, the most important first.

        Returns:
            Each item's answer, as a JSON value; None if its request failed or exceeded the budget.

        Raises:
            UnusableRepliesError: More than `_MAX_FAILED_SHARE` of the items were in failed requests.
            AspectraError: The server is unreachable or rejects the requests, or the cache is unusable.
            CancelledError: The progress callback asked to stop.
        """
        endpoint = self.endpoint
        keys = [compute_key(endpoint.url, endpoint.model, task.instructions, serialize_item(item)) for item in items]
        items_by_key = dict(zip(keys, items, strict=True))
        with open_cache(_CACHE_FILE) as cache:
            answers = {key: json.loads(data) for key in items_by_key if (data := cache.read_bytes(key))}
            new_items = {key: item for key, item in items_by_key.items() if key not in answers}
            if new_items:
                self._report_plan(task, list(new_items.values()), len(answers))
                with track_stage(task.stage, len(new_items)) as report_steps, self._open_client(endpoint) as client:
                    _TaskRun(self, task, new_items, answers, client, cache).request_answers(report_steps)
            elif answers:
                report_info(f"{task.stage}: all {len(answers):,} {task.item_name}(s) are cached, so nothing is sent.")
        return [answers.get(key) for key in keys]

    def _report_plan(self, task: Task, items: Sequence[Item], cached_count: int) -> None:
        endpoint, cached_text = self.endpoint, f" ({cached_count:,} more are cached)" if cached_count else ""
        report_info(
            f"{task.stage}: sending {len(items):,} {task.item_name}(s){cached_text} to {endpoint.model} at "
            f"{endpoint.url}, in {len(split_batches(items)):,} request(s) of about "
            f"{task.estimate_total_tokens(items):,} tokens in all. "
            f"{max(endpoint.token_budget - self.used_tokens, 0):,} tokens of `llm_budget` are left.",
            llm_budget=endpoint.token_budget,
        )


class _TaskRun:
    """The requests for the uncached `items` of one task. Their results are added to `answers` and to `cache`."""

    def __init__(
        self,
        session: LlmSession,
        task: Task,
        items: dict[bytes, Item],
        answers: dict[bytes, Any],
        client: "ChatClient",
        cache: OutputCache,
    ) -> None:
        self._session, self._task, self._items, self._answers = session, task, items, answers
        self._client, self._cache = client, cache
        self._queue = deque(map(_Request, split_batches(list(items))))
        self._in_flight: dict[Future[Reply], _Request] = {}
        self._failure_counts: Counter[Failure] = Counter()
        self._failure_details: dict[Failure, str] = {}
        self._finished_request_count = self._failed_item_count = 0

    def request_answers(self, report_steps: Callable[[int], None]) -> None:
        """Send requests until all are finished or the budget is used, and report the outcome."""
        initial_tokens = self._session.used_tokens
        while self._submit_requests():
            futures = wait(self._in_flight, _POLL_SECONDS, FIRST_COMPLETED).done
            # Errors come last, so that no reply that was paid for is lost.
            ordered_futures = sorted(futures, key=lambda future: future.exception() is not None)
            report_steps(sum(self._record_reply(self._in_flight.pop(each), each.result()) for each in ordered_futures))
            if self._failure_counts.total() >= _MIN_FAILURES_TO_STOP:
                self._check_failures()
        self._check_failures()
        self._report_outcome(self._session.used_tokens - initial_tokens)

    def _submit_requests(self) -> bool:
        """Start the requests that the concurrency and the budget allow, and return whether any is in flight."""
        task, endpoint = self._task, self._session.endpoint
        while self._queue and len(self._in_flight) < endpoint.concurrency:
            items = self._get_items(self._queue[0])
            prompt_tokens = task.estimate_prompt_tokens(items)
            reserved_tokens = sum(request.reserved_tokens for request in self._in_flight.values())
            available_tokens = endpoint.token_budget - self._session.used_tokens - reserved_tokens - prompt_tokens
            # Only the last requests within the budget get a lower limit, once the others' real cost is known.
            if available_tokens < (_MAX_REPLY_TOKENS if self._in_flight else task.answer_tokens * BATCH_SIZE):
                break
            max_tokens = min(_MAX_REPLY_TOKENS, available_tokens)
            schema = task.build_schema(len(items))
            future = self._client.submit_request(task.instructions, format_items(items), schema, max_tokens)
            self._in_flight[future] = replace(self._queue.popleft(), reserved_tokens=prompt_tokens + max_tokens)
        return bool(self._in_flight)

    def _record_reply(self, request: _Request, reply: Reply) -> int:
        """Charge the budget, store the answers or count the failure, and return the number of finished items."""
        if reply.token_count is not None:
            self._session.used_tokens += reply.token_count
        elif reply.failure:  # the server may have worked up to the limit
            self._session.used_tokens += request.reserved_tokens
        else:
            self._session.used_tokens += self._task.estimate_total_tokens(self._get_items(request))
        if reply.failure is Failure.TIMED_OUT and not request.is_retry:
            self._queue.appendleft(replace(request, is_retry=True))
            return 0
        self._finished_request_count += 1
        if failure := reply.failure or self._store_answers(request.keys, reply.content):
            self._failure_counts[failure] += 1
            self._failure_details[failure] = reply.detail
            self._failed_item_count += len(request.keys)
        return len(request.keys)

    def _store_answers(self, keys: Sequence[bytes], content: str) -> Failure | None:
        try:
            answers = dict(zip(keys, self._task.parse_reply(content, len(keys)), strict=True))
        except ValidationError:
            return Failure.INVALID
        self._cache.write_bytes((key, json.dumps(answer).encode()) for key, answer in answers.items())
        self._answers.update(answers)
        return None

    def _get_items(self, request: _Request) -> list[Item]:
        return [self._items[key] for key in request.keys]

    def _check_failures(self) -> None:
        if self._failed_item_count > _MAX_FAILED_SHARE * (self._failed_item_count + len(self._answers)):
            ((main_failure, _),) = self._failure_counts.most_common(1)
            is_content_failure = main_failure in (Failure.INVALID, Failure.CUT_OFF, Failure.REFUSED)
            raise (UnusableContentError if is_content_failure else UnusableRepliesError)(
                f"{self._task.stage}: {self._describe_failures()}. {main_failure.remedy} Usable replies are cached."
            )

    def _describe_failures(self) -> str:
        causes = ", ".join(
            f"{count:,} {failure.label}" + (f" ({detail})" if (detail := self._failure_details[failure]) else "")
            for failure, count in self._failure_counts.most_common()
        )
        return (
            f"{self._failure_counts.total():,} of {self._finished_request_count:,} request(s) to "
            f"{self._session.endpoint.model} gave no usable reply: {causes}"
        )

    def _report_outcome(self, token_count: int) -> None:
        stage, item_name = self._task.stage, self._task.item_name
        report_info(f"{stage}: {self._finished_request_count:,} request(s) used {token_count:,} tokens.")
        if self._failure_counts:
            report_warning(
                f"{stage}: {self._describe_failures()}. Their {self._failed_item_count:,} {item_name}(s) are left out."
            )
        if self._queue:
            report_warning(
                f"{stage}: `llm_budget` is used up, so {sum(len(request.keys) for request in self._queue):,} "
                f"{item_name}(s) are left out.",
                llm_budget=self._session.endpoint.token_budget,
            )
