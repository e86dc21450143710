import json
import os
import shutil
from datetime import date

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from aspectra import analyse
from aspectra.data.synthetic import ASPECTS, sample_reviews

REPEATED_REVIEW = "I have asked three times for a refund of my deposit, and the manager was rude about it every time."
CHROMIUM_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def chromium():
    # Not session-scoped: Playwright runs an event loop, which would conflict with asyncio.run in other tests.
    if not (path := shutil.which("chromium")):
        (pytest.fail if "CI" in os.environ else pytest.skip)("chromium is not on the PATH")
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)


@pytest.fixture
def open_page(chromium):
    """Return a function that opens a URL. A console error, a dialog, or a request outside that URL fails the test."""
    errors = []

    def open_url(url, width=1280):
        def handle_route(route):
            if route.request.url.startswith(url):
                route.continue_()
            else:
                errors.append(route.request.url)
                route.abort()

        def record_console_error(message):
            # Chromium logs every error response, including those that the page handles.
            is_handled = any(f"status of {status}" in message.text for status in (401, 422))
            if message.type in ("error", "warning") and not is_handled:
                errors.append(message.text)

        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.route("**", handle_route)
        page.on("console", record_console_error)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        page.goto(url)
        return page

    with chromium.new_context(has_touch=True) as context:
        context.set_default_timeout(120_000)  # allows for a machine under load
        yield open_url
    assert errors == []


@pytest.fixture
def open_report(open_page, tmp_path):
    def save_and_open(report, **options):
        report.save(tmp_path / "report.html")
        return open_page((tmp_path / "report.html").as_uri(), **options)

    return save_and_open


@pytest.fixture(scope="session")
def table():
    """Reviews with a repeated submission, undated rows and two releases. Each title is its row's id."""
    reviews = sample_reviews(1000, seed=3)
    is_late = pl.col("date") >= date(2025, 7, 1)
    reviews = reviews.with_columns(
        title="id",
        # Span offsets count code points, whereas a JavaScript string counts an emoji as two units.
        review="😀 " + pl.col("review") + pl.when(is_late).then(pl.lit(" The coffee was stale.")).otherwise(pl.lit("")),
        release=pl.when(is_late).then(pl.lit("2.0")).otherwise(pl.lit("1.0")),
        date=pl.when(pl.int_range(pl.len()) >= 20).then("date"),
    )
    return pl.concat([reviews, *[reviews.tail(1).with_columns(review=pl.lit(REPEATED_REVIEW))] * 4])


@pytest.fixture(scope="session")
def report(rater, table):
    return analyse(rater, table, date="date", by="trip", compare={"release": ["1.0", "2.0"]})


@pytest.fixture(scope="session")
def unrated_report(rater, table):
    """A report on stars and text alone."""
    return analyse(rater, table.drop(ASPECTS), date="date", by="trip", compare="last")


@pytest.fixture(scope="session")
def markup_names():
    """Maps some of the sample's columns to names that a browser or a spreadsheet would execute unless escaped."""
    names = ["</script><img src=x onerror=alert(1)>", "=1+1", "__proto__", "\"'><!--<script>{{ 7*7 }}"]
    return dict(zip(ASPECTS, names, strict=True)) | {"review": "<img src=y>", "trip": "<script>alert(2)</script>"}


@pytest.fixture(scope="session")
def markup_model(model, markup_names, tmp_path_factory):
    """A copy of `model` with `markup_names` for its aspects and text columns."""
    model_directory = shutil.copytree(model, tmp_path_factory.mktemp("markup") / "model")
    manifest = json.loads((model_directory / "model.json").read_text())
    manifest["text"] = [markup_names.get(name, name) for name in manifest["text"]]
    for aspect in manifest["rating"]["aspects"]:
        aspect["name"] = aspect["column"] = markup_names[aspect["name"]]
    (model_directory / "model.json").write_text(json.dumps(manifest))
    return model_directory
