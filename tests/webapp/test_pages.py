"""Browser tests of the application, in Chromium, against `aspectra app` and its job processes."""

import io
import os
import re
import shutil
import signal
import zipfile

import polars as pl
import pytest
from playwright.sync_api import expect
from xlsxwriter import Workbook

from aspectra import Rater
from aspectra.data.synthetic import ASPECTS

from .conftest import SAVED_DIRECTORY, TIMEOUT_SECONDS, put_columns, start_server, upload_files, wait_until

MARKUP = "<img src=x onerror=alert(1)>"
PHONE_WIDTH = 360


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A server whose project 1 is the stored one, which has a result."""
    directory = shutil.copytree(SAVED_DIRECTORY, tmp_path_factory.mktemp("pages") / "app")
    with start_server(directory, has_short_training=True) as running_server:
        yield running_server


@pytest.fixture
def open_tab(chromium, server):
    """Return a function that opens a route. A script error, a dialog, or a request to another server fails the test."""
    errors = []

    def open_route(route="", width=1280, url=server.url):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 800})
        page.on("request", lambda request: request.url.startswith(url) or errors.append(request.url))
        page.goto(f"{url}#/{route}")
        return page

    with chromium.new_context() as context:
        context.set_default_timeout(120_000)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("dialog", lambda dialog: (errors.append(dialog.message), dialog.dismiss()))
        context.on("console", lambda message: "Content Security Policy" in message.text and errors.append(message.text))
        yield open_route
    assert errors == []


def build_file(name, content):
    return {"name": name, "mimeType": "", "buffer": content.encode() if isinstance(content, str) else content}


def get_state(server, page, path=""):
    """Return the response of a route of the project that `page` shows."""
    return server.client.get(re.search(r"projects/\d+", page.url)[0] + path).raise_for_status().json()


def wait_for_job(server, page):
    """Wait until the job that `page` shows has succeeded, and until the page shows that."""
    expect(page.locator("#job.active")).to_be_visible()
    wait_until(lambda: get_state(server, page)["job"]["status"] not in ("queued", "running"), interval_seconds=0.5)
    job = get_state(server, page)["job"]
    assert (job["status"], job["error"]) == ("succeeded", None)
    expect(page.locator("#job")).to_be_hidden()


def open_screen(page, label):
    page.click(f"#tabs >> text={label}")
    expect(page.locator("body")).to_have_attribute("data-screen", label.lower())


def download_file(page, label):
    page.click("summary >> text=Download")
    with page.expect_download() as download_info:
        page.get_by_role("link", name=label).click()
    return download_info.value.path().read_bytes()


def check_fits_phone(page):
    page.set_viewport_size({"width": PHONE_WIDTH, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
    page.set_viewport_size({"width": 1280, "height": 800})


def focus_by_tabbing(page, selector):
    """Press Tab until the element `selector` has the focus."""
    target = page.locator(selector).first
    expect(target).to_be_visible()
    for _ in range(80):
        if target.evaluate("(element) => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {selector}.")


def test_path_from_upload_to_corrected_report(open_tab, server, unseen, tmp_path):
    """The steps share one test, since each needs the model that the one before it trained."""
    reviews = unseen.drop(ASPECTS).sort("date").with_columns(review=pl.col("review") + f" {MARKUP}")
    page = open_tab()
    page.set_input_files("[name=file]", build_file("hotel.csv", reviews[:160].write_csv()))
    expect(page.locator(".preview th .badge")).to_have_text(["Text 1", "Text 2", "Stars", "Date", "Segment", "Id"])
    expect(page.locator(".preview")).to_contain_text(MARKUP)
    page.click("text=Continue to the aspects")
    wait_for_job(server, page)
    replace_proposals(page)
    page.click("text=Analyse the reviews")
    expect(page.locator("#job .stages li").first).to_be_visible(timeout=1000 * TIMEOUT_SECONDS)
    route = page.url.partition("#/")[2]
    page.close()

    page = open_tab(route)
    wait_for_job(server, page)
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("hotel")
    first_table = download_file(page, "Rated table")
    assert pl.read_csv(first_table).select("^.*_pred$").columns == [f"{name}_pred" for name in ASPECTS]
    corrected_text = correct_highlight(page)
    check_picked_sentences(server, page)
    hidden_name = edit_themes(page)

    open_screen(page, "Data")
    page.set_input_files("[name=file]", build_file("next.csv", reviews[110:].write_csv()))
    expect(page.locator(".files li small").last).to_have_text("290 rows · 240 new · 50 skipped as already here")
    page.click("text=Retrain and update")
    os.kill(wait_until(server.find_job_pid), signal.SIGKILL)
    expect(page.locator("#job")).to_contain_text("The analysis was interrupted")
    assert download_file(page, "Rated table") == first_table
    page.click("text=Run again")
    wait_for_job(server, page)

    report = page.frame_locator("iframe")
    expect(page.locator(".report-bar .note")).to_contain_text("240 new reviews (50 skipped as already here)")
    expect(page.locator(".menu .messages")).to_contain_text("choose “Train a new model on all reviews”")
    expect(report.locator("#alerts")).to_be_in_viewport()
    expect(report.locator("#comparison")).to_be_attached()
    expect(report.locator("body")).to_contain_text(f"Renamed {MARKUP}")
    assert pl.read_csv(download_file(page, "Rated table"))["id"].to_list() == reviews["id"].cast(int).to_list()
    assert pl.read_excel(download_file(page, "Workbook")).height > 0
    assert b"Renamed" in download_file(page, "Standalone report")
    zipfile.ZipFile(io.BytesIO(download_file(page, "Model"))).extractall(tmp_path)
    rater = Rater.load(tmp_path / "model")
    assert rater.rating.opinion_validation.labelled_sentences == 111
    labels = pl.read_ndjson(server.directory / route.removesuffix("/report") / "analysis" / "opinions.jsonl")
    assert labels.row(0) == (corrected_text, [{"aspect": "price", "polarity": "negative"}])
    open_screen(page, "Corrections")
    expect(page.locator(".scores dd b").first).to_have_text(f"{rater.rating.opinion_validation.after.opinion_f1:.0f}")
    check_fits_phone(page)
    open_screen(page, "Themes")
    expect(page.get_by_role("button", name=f"Show {hidden_name}", exact=True)).to_be_visible()


def replace_proposals(page):
    cards = page.locator(".aspect")
    expect(cards.first.locator(".share")).to_contain_text("of reviews have a keyword")
    expect(cards.first.locator(".hit").first).to_be_visible()
    while cards.count():
        cards.first.get_by_role("button", name="Delete").click()
    keyword_lists = ["room, bed, bathroom", "staff, service, manager", "food, breakfast, coffee", "price, bill, cost"]
    for name, keywords in zip(ASPECTS, keyword_lists, strict=True):
        page.click("text=Add an aspect")
        page.keyboard.type(name)
        cards.last.locator("textarea").fill(keywords)
    check_fits_phone(page)


def correct_highlight(page):
    """Relabel a sentence that praises the food as a complaint about the price, and return that sentence."""
    report = page.frame_locator("iframe")
    report.locator("a[href^='#reviews']:visible").first.click()
    expect(report.locator("#list")).to_contain_text(MARKUP)
    report.locator("#list mark.positive", has_text=re.compile("food|breakfast|coffee")).first.click()
    expect(page.locator("dialog [aria-pressed=true]").first).to_be_visible()
    while page.locator("dialog [aria-pressed=true]").count():
        page.locator("dialog [aria-pressed=true]").first.click()
    page.locator("dialog .opinion", has_text="price").get_by_role("button", name="Complaint").click()
    text = page.inner_text("dialog blockquote")
    check_fits_phone(page)
    page.click("text=Save correction")
    expect(page.locator("#job")).to_contain_text("It does not include your corrections yet.")
    return text


def check_picked_sentences(server, page):
    """Accept the guesses for enough sentences that some are held out."""
    open_screen(page, "Corrections")
    expect(page.locator(".opinion:focus")).to_be_visible()
    for _ in range(110):
        page.keyboard.press("Enter")
    expect(page.locator("text=111 sentences checked")).to_be_visible()
    assert get_state(server, page)["correction_count"] == 111


def edit_themes(page):
    """Rename the largest theme, merge the second into it, and hide the third, whose name is returned."""
    open_screen(page, "Themes")
    rows = page.locator("section:has(.theme)").first.locator(".theme")
    expect(rows.nth(2)).to_be_visible()
    row_count, hidden_name = rows.count(), rows.nth(2).locator(".title").input_value()
    rows.nth(2).get_by_role("button", name="Hide").click()
    rows.first.locator(".title").fill(f"Renamed {MARKUP}")
    page.keyboard.press("Enter")
    expect(page.get_by_label(f"Select Renamed {MARKUP}")).to_be_visible()
    for index in (0, 1):
        rows.nth(index).locator("[type=checkbox]").check()
    page.click("text=Merge 2 themes")
    expect(rows).to_have_count(row_count - 2)
    check_fits_phone(page)
    return hidden_name


def test_project_is_set_up_started_and_deleted_by_keyboard_alone(open_tab, server, unseen):
    page = open_tab()
    # Playwright starts to intercept the dialog asynchronously, so the listener is added well before the key press.
    page.on("filechooser", lambda chooser: chooser.set_files(build_file("keyboard.csv", unseen.head(60).write_csv())))
    focus_by_tabbing(page, "[name=file]")
    page.keyboard.press("Space")
    focus_by_tabbing(page, "[name=aspects][value=price]")
    page.keyboard.press("Space")
    page.keyboard.press("Enter")
    focus_by_tabbing(page, ".aspect textarea")
    page.keyboard.type("shower, sauna")
    expect(page.locator(".matches .hit").first).to_have_text("shower")
    expect(page.locator(".matches small")).to_have_text("Not found: sauna")
    focus_by_tabbing(page, ".aspect:nth-child(3) button:text('Merge')")
    page.keyboard.press("Enter")
    focus_by_tabbing(page, "dialog .primary")
    page.keyboard.press("Enter")
    expect(page.locator(".aspect .title").first).to_be_focused()
    focus_by_tabbing(page, "text=Analyse the reviews")
    page.keyboard.press("Enter")
    expect(page.locator("text=Your report is on its way")).to_be_visible()
    rooms, service = get_state(server, page)["aspects"]
    assert (rooms["keywords"], len(rooms["merged_ids"]), service["name"]) == (["shower", "sauna"], 1, "service")
    page.keyboard.press("Shift+Tab")
    focus_by_tabbing(page, "#job button")
    page.keyboard.press("Enter")
    expect(page.locator("#job")).to_contain_text("The analysis was cancelled")
    expect(page.locator("#job button")).to_be_focused()
    assert server.find_job_pid() is None

    project_directory = server.directory / "projects" / str(get_state(server, page)["id"])
    focus_by_tabbing(page, "a.brand")
    page.keyboard.press("Enter")
    focus_by_tabbing(page, "[aria-label='Delete keyboard']")
    page.keyboard.press("Enter")
    assert project_directory.exists()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("[aria-label='Delete keyboard']")).to_have_count(0)
    assert not project_directory.exists()


def test_picked_sentences_are_corrected_skipped_and_undone_by_keyboard_alone(open_tab, server):
    page = open_tab("projects/1/corrections")
    picks, (stored_correction,) = get_state(server, page, "/picks"), get_state(server, page, "/corrections")
    rooms, service = (aspect["id"] for aspect in get_state(server, page)["aspects"][:2])
    expect(page.locator(".opinion:focus")).to_be_visible()
    page.keyboard.press("s")
    expect(page.locator("blockquote")).to_have_text(picks[1]["text"])
    assert picks[1]["opinions"] == [{"aspect_id": service, "polarity": "neutral"}]
    for key in ("1", "ArrowLeft", "ArrowDown", "ArrowRight", "Shift+ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".rows li").first.locator(".badge")).to_have_count(3)
    opinions = get_state(server, page, "/corrections")[-1]["opinions"]
    expected = [(rooms, "negative"), (service, "positive"), (service, "negative")]
    assert [tuple(opinion.values()) for opinion in opinions] == expected
    expect(page.locator("blockquote")).to_have_text(picks[2]["text"])
    page.keyboard.press("u")
    expect(page.locator("blockquote")).to_have_text(picks[1]["text"])
    expect(page.locator(".opinion:focus")).to_be_visible()
    assert get_state(server, page, "/corrections") == [stored_correction]


def test_two_tabs_follow_each_other_and_do_not_overwrite(open_tab, server, unseen):
    project = put_columns(server.client, upload_files(server.client, {"tabs.csv": unseen.head(60).write_csv()})).json()
    first, second = (open_tab(f"projects/{project['id']}/aspects") for _ in range(2))
    first.locator(".title").first.fill("bedrooms")
    expect(second.locator(".title").first).to_have_value("bedrooms")

    second.evaluate("Object.defineProperty(document, 'hidden', { value: true, configurable: true })")  # stops polling
    first.locator(".title").first.fill("suites")
    wait_until(lambda: get_state(server, first)["aspects"][0]["name"] == "suites")
    second.locator(".title").last.fill("value")
    expect(second.locator(".toolbar .note")).to_contain_text("changed in another tab")
    assert [aspect["name"] for aspect in get_state(server, first)["aspects"]] == ["suites", *ASPECTS[1:]]
    second.click("text=Show the saved aspects")
    expect(second.locator(".title").first).to_have_value("suites")

    open_screen(second, "Data")
    second.click("text=Delete project")
    second.click("dialog .primary")
    expect(first.locator("main")).to_contain_text("may have been deleted in another tab")


def test_wrong_files_are_explained_and_can_be_corrected(open_tab, unseen):
    page = open_tab(width=PHONE_WIDTH)
    page.set_input_files("[name=file]", build_file("large.csv", "a" * 2_000_001))
    expect(page.locator(".note.negative")).to_contain_text("This server takes 2 MB")
    page.set_input_files("[name=file]", build_file("hotel.csv", ""))
    expect(page.locator(".files .error")).to_contain_text("hotel.csv is empty")
    reviews = unseen.with_columns(title=pl.lit("Déjà vu"))
    page.set_input_files("[name=file]", build_file("hotel.csv", reviews[:40].write_csv().encode("cp1252")))
    expect(page.locator(".preview")).to_contain_text("Déjà vu")
    expect(page.locator(".files .error")).to_have_count(0)
    expect(page.locator(".files .messages")).to_contain_text("1252")

    with Workbook(content := io.BytesIO()) as workbook:
        for sheet in ("north", "south"):
            reviews[30:50].write_excel(workbook, sheet)
    files = [build_file("two.xlsx", content.getvalue()), build_file(f"{MARKUP}.pdf", b"%PDF-1.7\n\x00\xff")]
    page.set_input_files("[name=file]", files)
    expect(page.locator(".files .error")).to_contain_text(["Choose one with “Sheet”", MARKUP])
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE_WIDTH
    page.click("text=Continue to the aspects")
    expect(page.locator("form .note.negative")).to_contain_text("two.xlsx cannot be used")
    page.select_option("select[name=sheet]", "south")
    expect(page.locator(".files li small").nth(1)).to_contain_text("10 new · 10 skipped")
    page.get_by_label(f"Remove {MARKUP}.pdf").click()
    expect(page.locator(".files > li")).to_have_count(2)
    page.click("text=Continue to the aspects")
    expect(page.locator(".aspect")).to_have_count(len(ASPECTS))


def test_removing_keyword_clears_description_that_lists_it(open_tab, server, unseen):
    project = put_columns(server.client, upload_files(server.client, {"a.csv": unseen.head(60).write_csv()})).json()
    aspects = [
        aspect | {"keywords": ["bed", "pool"], "description": description}
        for aspect, description in zip(project["aspects"], ("bed or pool", "how one sleeps"), strict=False)
    ]
    server.client.put(f"projects/{project['id']}/aspects", json={"aspects": aspects, "revision": project["revision"]})
    page = open_tab(f"projects/{project['id']}/aspects")
    for index in (0, 1):
        page.locator("textarea").nth(index).fill("bed")
    wait_until(lambda: get_state(server, page)["aspects"][1]["keywords"] == ["bed"])
    assert [aspect["description"] for aspect in get_state(server, page)["aspects"]] == ["", "how one sleeps"]


def test_filters_are_validated_and_kept(open_tab, server):
    (server.directory / "projects/1/results/1/report.html").write_text("<h1>Stored</h1>")
    page = open_tab("projects/1/report")
    page.click("text=Filter and compare")
    page.fill("[name=since]", "2030-01-01")
    page.select_option("[name=compare]", "column:trip")
    page.get_by_role("combobox", name=re.compile("^Compare")).select_option("Family")
    page.get_by_role("combobox", name=re.compile("^With")).select_option("Couple")
    page.click("dialog .primary")
    expect(page.locator("dialog .note.negative")).to_contain_text("2030")
    page.fill("[name=since]", "2024-02-01")
    page.click("dialog .primary")
    page.click("#job.active button")
    expect(page.locator("#job")).to_contain_text("The last report is unchanged.")
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("Stored")
    options = get_state(server, page)["report_options"]
    assert (options["since"], options["compare"]) == ("2024-02-01", {"trip": ["Family", "Couple"]})


def test_token_unlocks_pages(open_tab, tmp_path):
    with start_server(shutil.copytree(SAVED_DIRECTORY, tmp_path / "app"), token="secret") as server:
        page = open_tab("projects/1/data", url=server.url)
        page.fill("[name=token]", "wrong")
        page.keyboard.press("Enter")
        expect(page.locator(".note.negative")).to_have_text("That is not this server's token.")
        page.fill("[name=token]", "secret")
        page.keyboard.press("Enter")
        expect(page.locator(".files .name")).to_have_text("hotel.csv")
        page.close()
