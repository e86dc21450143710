"""Running a job as Ray tasks, from Parquet to Parquet.

Ray schedules the shards and retries those whose worker dies. Each worker reads and writes its own rows with the
single-machine code, so values, order and messages are the same, and no text passes through Ray's object store.
"""

import glob
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from aspectra.atomic_write import (
    check_output_directory,
    check_output_is_not_input,
    create_staging_directory,
    is_system_file,
    write_directory_atomically,
)
from aspectra.data import Table, open_table, write_table
from aspectra.distributed.shards import (
    MODEL_DIRECTORY_NAME,
    SHARD_FILE_GLOB,
    SHARD_FILE_NAME,
    Job,
    Shard,
    ShardResult,
    ShardTask,
    create_empty_partition,
    split_table,
)
from aspectra.errors import AspectraError, Message, require_extra
from aspectra.inference.model import Model
from aspectra.progress import report_warning, track_stage

MAX_RETRIES = 9  # for each shard; finite, because a shard itself may be what kills its workers


def run_on_ray(
    job: Job, model: Model, table: Table, output: str | Path, address: str, worker_count: int | None = None
) -> int:
    """Run the equivalent of `job(model, table, output)` on a Ray cluster.

    Args:
        job: Writes the results for a table, as `rate_file` and `embed_file` do.
        model: The model that `job` takes.
        table: Parquet files that every node mounts at the same path.
        output: A `.parquet` file or, without a suffix, a directory whose file names sort in row order.
        address: The head node's `HOST:PORT`, `auto` or `local`. Messages refer to it as the parameter `ray`.
        worker_count: The maximum number of concurrent workers, each with one CPU. None uses all CPUs.

    Returns:
        The number of rows written.

    Raises:
        AspectraError: `job` raises it, the input or the output is not Parquet, or the cluster fails.
    """
    with require_extra("cluster"):
        from aspectra.distributed.session import connect_to_ray

    is_single_file = Path(output).suffix.lower() == ".parquet" and not Path(output).is_dir()
    _check_input(table, address)
    if is_single_file:
        check_output_is_not_input(output, *table.paths)
    else:
        _check_shard_directory(output, table, address)
    with create_staging_directory(output) as staging_directory:
        # A run on no rows detects wrong columns before any worker starts, and is the result for an empty table.
        empty_table = Table(table.name, [create_empty_partition(table.name, table.schema)], table.paths)
        job(model, empty_table, staging_directory / SHARD_FILE_NAME.format(0))
        model.save(staging_directory / MODEL_DIRECTORY_NAME)
        with connect_to_ray(address, worker_count, max_oom_retries=MAX_RETRIES) as cpu_count:
            if shards := split_table(table, worker_count or cpu_count):
                _process_shards(ShardTask(job, type(model), table.schema, staging_directory), shards, worker_count)
        results = open_table(Path(glob.escape(str(staging_directory)), SHARD_FILE_GLOB))
        if results.row_count != table.row_count:
            raise AspectraError(f"{table.name} changed while it was read, so nothing is written. Run it again.")
        if is_single_file:
            return write_table(output, (batch.frame for batch in results.iter_batches()))
        with write_directory_atomically(output) as output_directory:
            for path in results.paths:
                path.rename(output_directory / path.name)
    return results.row_count or 0


def _check_input(table: Table, address: str) -> None:
    if not table.paths or any(
        partition.format != "parquet" or partition.is_archive_member for partition in table.partitions
    ):
        raise AspectraError(
            f"`ray` reads Parquet files, and {table.name} is not Parquet. Convert it, or omit `ray`.", ray=address
        )


def _check_shard_directory(output: str | Path, table: Table, address: str) -> None:
    """Raise AspectraError unless `output` names a directory whose replacement would delete only earlier results."""
    path = Path(output)
    if str(output) == "-" or (path.suffix and not path.is_dir()):
        raise AspectraError(
            f"`ray` writes Parquet, not {output}. Name a .parquet file, or a directory without a suffix.", ray=address
        )
    check_output_directory(output)
    for entry in path.glob("*"):
        if not (entry.match(SHARD_FILE_GLOB) or is_system_file(entry)):
            raise AspectraError(
                f"{output} contains {entry.name}, which `ray` did not write. Choose another directory.", ray=address
            )
    check_output_is_not_input(output, *{input_path.resolve().parent for input_path in table.paths})


def _process_shards(task: ShardTask, shards: Sequence[Shard], worker_count: int | None) -> None:
    """Process all `shards`, reporting progress and warnings. Raise the first error that a worker returns."""
    warnings_by_shard = {}
    with track_stage("On Ray", sum(shard.row_count for shard in shards)) as report_steps:
        for shard, result in _iter_results(task, shards, worker_count or len(shards)):
            if result.error:
                raise result.error
            report_steps(shard.row_count)
            if result.warnings:
                warnings_by_shard[shard] = result.warnings
    if warnings_by_shard:
        _report_warnings(warnings_by_shard, len(shards))


def _iter_results(task: ShardTask, shards: Sequence[Shard], max_pending: int) -> Iterator[tuple[Shard, ShardResult]]:
    """Submit `shards`, at most `max_pending` at a time, and yield each with its result in order of completion."""
    import ray
    from ray.exceptions import RayError

    # `max_retries` covers the death of a worker or a node. An exception in the task is not retried.
    @ray.remote(num_cpus=1, max_retries=MAX_RETRIES, runtime_env={"env_vars": {"POLARS_MAX_THREADS": "1"}})
    def process_shard(shard: Shard) -> ShardResult:
        return task.process_shard(shard)

    submissions = ((process_shard.remote(shard), shard) for shard in shards)
    pending = dict(islice(submissions, max_pending))
    while pending:
        (reference,), _ = ray.wait(list(pending))
        shard = pending.pop(reference)
        try:
            result = ray.get(reference)
        except RayError as error:
            raise AspectraError(
                f"The Ray cluster failed on {shard}, so nothing is written: {_summarize_error(error)} "
                "Check that every node has this version of Aspectra, and enough memory."
            ) from error
        yield shard, result
        pending.update(islice(submissions, 1))


def _summarize_error(error: Exception) -> str:
    """Return one line about a Ray `error`, whose text may be a traceback or a memory report."""
    from ray.exceptions import OutOfMemoryError

    if isinstance(error, OutOfMemoryError):
        return "Its workers were killed because the node ran out of memory."
    return str(error).strip().splitlines()[-1]


def _report_warnings(warnings_by_shard: Mapping[Shard, Sequence[Message]], shard_count: int) -> None:
    """Report one warning for the run, which quotes those of the first affected shard."""
    first_shard = min(warnings_by_shard, key=lambda shard: shard.index)
    messages = warnings_by_shard[first_shard]
    report_warning(
        f"{len(warnings_by_shard):,} of {shard_count:,} shards gave a warning, such as {first_shard}: "
        + " ".join(message.text for message in messages),
        **{name: value for message in messages for name, value in message.parameters.items()},
    )
