"""The time and size of a report on 100,000 reviews.

python -m benchmarks.report MODEL FILE [--reviews N] [further options of `aspectra report`]
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from aspectra.data import open_table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("file", help="sampled with replacement if it has too few rows")
    parser.add_argument("--reviews", type=int, default=100_000)
    arguments, report_options = parser.parse_known_args()
    with TemporaryDirectory() as directory:
        input_path, report_path = Path(directory, "reviews.parquet"), Path(directory, "report.html")
        frame, review_count = open_table(arguments.file).read().frame, arguments.reviews
        frame.sample(review_count, with_replacement=frame.height < review_count, seed=0).write_parquet(input_path)
        command = [sys.executable, "-m", "aspectra", "report", arguments.model, input_path, "-o", report_path]
        start_time = time.perf_counter()
        subprocess.run([*command, *report_options], check=True)
        seconds, usage = time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN)
        cpu_seconds, report_mb = usage.ru_utime + usage.ru_stime, report_path.stat().st_size / 1e6
        peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
        print("| Reviews | Seconds | CPU seconds | Peak memory, MB | Page, MB |\n|---|---|---|---|---|")
        print(f"| {review_count:,} | {seconds:.1f} | {cpu_seconds:.1f} | {peak_mb:,.0f} | {report_mb:.1f} |")


if __name__ == "__main__":
    main()
