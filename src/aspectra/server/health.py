"""Deciding whether the server can answer requests."""

import asyncio
from typing import Any

from aspectra.server.batching import RequestBatcher

STALL_TIMEOUT_SECONDS = 60

_PROBE_BODY = b'{"reviews": ["Good"]}'
_PROBE_TIMEOUT_SECONDS = 10


class HealthMonitor:
    """Checks the batchers. It runs the model only after a failure, so that a check is normally free.

    Attributes:
        batchers: The batcher of each JSON route.
    """

    def __init__(self) -> None:
        self.batchers: list[RequestBatcher[Any]] = []
        self._failure_count = 0
        self._cleared_failure_count = 0

    def record_failure(self) -> None:
        """Note an internal error in a request, which may have left the model unusable."""
        self._failure_count += 1

    async def get_status(self) -> str:
        """Return "stalled" if a batch has exceeded its timeout, "failing" if a probe review fails, or else "ok"."""
        if any(batcher.batch_seconds > STALL_TIMEOUT_SECONDS for batcher in self.batchers):
            return "stalled"
        if (failure_count := self._failure_count) > self._cleared_failure_count:
            try:
                async with asyncio.timeout(_PROBE_TIMEOUT_SECONDS):
                    for batcher in self.batchers:
                        await batcher.handle_request(_PROBE_BODY)
            except Exception:  # noqa: BLE001  (the request that failed was logged)
                return "failing"
            self._cleared_failure_count = failure_count
        return "ok"
