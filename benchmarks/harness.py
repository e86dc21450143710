"""Running each measurement in its own process, on one thread, and caching its result."""

import json
import multiprocessing
import os
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

BENCHMARKS_DIRECTORY = Path(__file__).parent
CONFIGS_DIRECTORY = BENCHMARKS_DIRECTORY / "configs"
DATA_DIRECTORY = Path(os.environ.get("ASPECTRA_DATA", BENCHMARKS_DIRECTORY.parent.parent / "shared" / "data"))
RUNS_DIRECTORY = Path(os.environ.get("ASPECTRA_RUNS", BENCHMARKS_DIRECTORY / "runs"))
_THREAD_LIMIT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "POLARS_MAX_THREADS",
    "RAYON_NUM_THREADS",
)

Result = dict[str, Any]


def run_cached(job: Callable[..., Result], *arguments: Any, threads: int = 1) -> Result:
    """As `run_in_process`, with the result cached at `get_result_path`."""
    result_path = get_result_path(job, *arguments)
    if not result_path.exists():
        print(f"Running {result_path.stem}", file=sys.stderr)
        RUNS_DIRECTORY.mkdir(parents=True, exist_ok=True)
        result_path.write_text(json.dumps(run_in_process(job, *arguments, threads=threads)))
    return json.loads(result_path.read_text())


def get_result_path(job: Callable[..., Result], *arguments: Any) -> Path:
    """Return the cache file for the name of `job` and its `arguments`. Names must be unique across modules."""
    return RUNS_DIRECTORY / f"{'-'.join([job.__name__, *map(str, arguments)])}.json"


def run_in_process(job: Callable[..., Result], *arguments: Any, threads: int = 1) -> Result:
    """Return `job(*arguments)`, run in a new process on `threads` threads, with its peak memory as `peak_gb`."""
    os.environ.update(dict.fromkeys(_THREAD_LIMIT_VARIABLES, str(threads)), HF_HUB_DISABLE_TELEMETRY="1")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_run_with_peak_memory, job, *arguments).result()


def _run_with_peak_memory(job: Callable[..., Result], *arguments: Any) -> Result:
    return job(*arguments) | {"peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


@contextmanager
def record_cpu_time(result: Result, key: str = "seconds") -> Iterator[None]:
    """Store the block's CPU seconds in `result[key]`. Other load affects them far less than wall-clock time."""
    start_time = time.process_time()
    yield
    result[key] = time.process_time() - start_time


def measure_throughput(function: Callable[[], object], item_count: int, repeats: int = 3) -> float:
    """Return items per CPU second in the fastest of `repeats` calls of `function`, which handles `item_count` items."""
    durations: Result = {}
    for repeat in range(repeats):
        with record_cpu_time(durations, str(repeat)):
            function()
    return item_count / min(durations.values())


def print_table(title: str, columns: dict[str, str], rows: Iterable[tuple[str, Result]]) -> None:
    """Print a Markdown table.

    Args:
        title: The heading of the first column.
        columns: Maps each heading to a template such as `{accuracy:.2f}`. A cell whose value is missing stays empty.
        rows: Each row's label, and the result that fills the templates.
    """

    def format_cell(template: str, result: Result) -> str:
        try:
            return template.format(**result)
        except (KeyError, TypeError):
            return ""

    def format_row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    body = [
        format_row([label, *(format_cell(template, result) for template in columns.values())]) for label, result in rows
    ]
    print("\n".join(["", format_row([title, *columns]), "|---" + "|--:" * len(columns) + "|", *body]), flush=True)
