"""The server's speed over loopback: single reviews, batches compared with Python, and /health during a large upload.

`benchmarks.speed` runs it. It needs wrk on the PATH.
"""

import json
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import polars as pl

from aspectra import Rater
from benchmarks.harness import Result
from benchmarks.interfaces import load_reviews, start_server

BATCH_SIZE = 1000
UPLOAD_MB = 40
LOAD_SECONDS = 4

# Posts the lines of a file in round-robin order, and prints [requests per second, p99 in ms, errors] as JSON.
WRK_SCRIPT = """
local requests, sent_count = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  sent_count = sent_count + 1
  return requests[sent_count % #requests + 1]
end
function done(summary, latency)
  local errors = summary.errors
  print(string.format("[%f, %f, %d]", 1e6 * summary.requests / summary.duration, latency:percentile(99) / 1000,
                      errors.connect + errors.read + errors.write + errors.status + errors.timeout))
end
"""


def measure_single_requests(url: str, records: list[dict], connection_count: int, seconds: int) -> str:
    with TemporaryDirectory() as directory:
        script_path, bodies_path = Path(directory, "load.lua"), Path(directory, "bodies")
        script_path.write_text(WRK_SCRIPT)
        bodies_path.write_text("\n".join(json.dumps({"reviews": [record]}) for record in records))
        command = ["wrk", "-t1", f"-c{connection_count}", f"-d{seconds}s", "-s", script_path, url, "--", bodies_path]
        stdout = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    request_rate, p99_ms, error_count = json.loads(stdout.splitlines()[-1])
    return f"{request_rate:,.0f} requests a second, p99 {p99_ms:.1f} ms, {error_count} errors"


def measure_batch_requests(client: httpx.Client, rater: Rater, records: list[dict], seconds: int) -> str:
    def measure_speed(rate_batch: Callable[[], object]) -> float:
        rate_batch()  # warm-up
        start_time, call_count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start_time) < seconds / 2:
            rate_batch()
            call_count += 1
        return call_count * len(records) / elapsed

    python_speed = measure_speed(lambda: rater.rate(records))
    http_speed = measure_speed(lambda: client.post("rate", json={"reviews": records}).raise_for_status().json())
    return f"{http_speed:,.0f} reviews a second, {http_speed / python_speed:.0%} of Python's {python_speed:,.0f}"


def measure_health_latency(client: httpx.Client, texts: pl.DataFrame) -> str:
    row_count = int(UPLOAD_MB * 1e6 * texts.height / len(texts.write_csv().encode()))
    content = texts.sample(row_count, with_replacement=True, seed=0).write_csv().encode()
    latencies_ms = []
    with ThreadPoolExecutor(1) as pool:
        upload = pool.submit(client.post, "files/rate", files={"file": ("reviews.csv", content)})
        while not upload.done():
            latencies_ms.append(client.get("health").raise_for_status().elapsed.total_seconds() * 1000)
            time.sleep(0.05)
        upload.result().raise_for_status()
    median_ms = sorted(latencies_ms)[len(latencies_ms) // 2]
    return f"{len(latencies_ms)} answers, median {median_ms:.0f} ms, slowest {max(latencies_ms):.0f} ms"


def measure_server(model_path: Path) -> Result:
    """Return a summary of each load on a server of the hotel model at `model_path`, by the load's description."""
    rater, texts = Rater.load(model_path), load_reviews("long", BATCH_SIZE)[["text"]]
    records, summaries = texts.to_dicts(), {}
    with start_server(model_path) as client:
        client.post("rate", json={"reviews": records[:1]}).raise_for_status()
        rate_url = str(client.base_url.join("rate"))
        for connection_count in (1, 16, 64):
            summary = measure_single_requests(rate_url, records, connection_count, LOAD_SECONDS)
            summaries[f"Single reviews, {connection_count} at once"] = summary
        summaries[f"Batches of {BATCH_SIZE:,}"] = measure_batch_requests(client, rater, records, LOAD_SECONDS)
        summaries[f"`/health` during a {UPLOAD_MB} MB upload"] = measure_health_latency(client, texts)
    return {"summaries": summaries}
