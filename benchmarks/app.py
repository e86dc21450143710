"""How long the application's screens take to show their content in Chromium, while a job runs.

python -m benchmarks.app DIR [--project ID] [--repeats N]

DIR is a data directory of `aspectra app` whose project has a report. The job is cancelled at the end.
"""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from playwright.sync_api import Page, sync_playwright

from benchmarks.interfaces import ASPECTRA_COMMAND

# The element that shows that each screen has its content.
SELECTORS = {"Data": ".preview", "Aspects": ".aspect .hit", "Corrections": ".opinion", "Themes": ".theme"}
# Playwright's own waits poll at intervals of up to 500 ms.
_OPEN_ROUTE_SCRIPT = """async ([route, selector]) => {
  location.hash = route;
  while (!document.querySelector(selector)) await new Promise(requestAnimationFrame);
}"""


def iter_screens(page: Page, project_id: int) -> Iterator[str]:
    """Show each screen in turn, and yield its name once it has its content."""
    for name, selector in SELECTORS.items():
        page.evaluate(_OPEN_ROUTE_SCRIPT, [f"#/projects/{project_id}/{name.lower()}", selector])
        yield name
    page.evaluate(_OPEN_ROUTE_SCRIPT, [f"#/projects/{project_id}/report", "iframe"])
    page.frame_locator("iframe").locator("#summary").wait_for()
    yield "Report"
    page.evaluate(_OPEN_ROUTE_SCRIPT, ["#/", ".hero"])
    yield "Start"


def measure_screens(page: Page, url: str, project_id: int, repeats: int) -> dict[str, list[float]]:
    """Return the seconds that each screen took, in each of `repeats` rounds."""
    job_url = f"{url}api/projects/{project_id}/job"
    page.goto(f"{url}#/projects/{project_id}/themes")
    response = page.request.post(job_url, data={"kind": "retrain"})
    print(f"{response.json()['result']['review_count']:,} reviews" if response.ok else sys.exit(response.text()))
    page.wait_for_selector("#job.active")
    durations: dict[str, list[float]] = {}
    for _ in range(repeats):
        start_time = time.perf_counter()
        for name in iter_screens(page, project_id):
            durations.setdefault(name, []).append(time.perf_counter() - start_time)
            start_time = time.perf_counter()
    if page.request.delete(job_url).json()["job"]["status"] != "cancelled":
        sys.exit("The job ended before the measurement did. Give fewer repeats.")
    return durations


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("--project", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=10)
    arguments = parser.parse_args()
    command = [*ASPECTRA_COMMAND, "app", arguments.directory, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process, sync_playwright() as playwright:
        try:
            first_line = process.stderr.readline()
            url = (re.search(r"http://\S+", first_line) or sys.exit(first_line))[0]
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            durations = measure_screens(browser.new_page(), url, arguments.project, arguments.repeats)
        finally:
            process.terminate()
    for name, seconds in durations.items():
        print(f"{name}: median {1000 * statistics.median(seconds):.0f} ms, maximum {1000 * max(seconds):.0f} ms")


if __name__ == "__main__":
    main()
