"""Browser tests of the server's page, in Chromium."""

import polars as pl
from playwright.sync_api import expect
from polars.testing import assert_frame_equal

from aspectra.data.synthetic import ASPECTS


def download_file(page, label, path):
    with page.expect_download() as download_info:
        page.click(f"text={label}")
    download_info.value.save_as(path)
    return path


def test_pasted_review_is_rated_and_highlighted(open_page, server, rater):
    page = open_page(server.url, width=360)
    expect(page.locator("textarea")).to_have_count(2)
    page.click("#review button")
    expect(page.locator("#review + .note")).to_have_text("Write or paste a review first.")
    page.get_by_label("review", exact=True).fill(text := "😀 The service was lovely. The room was filthy.")
    page.click("#review button")
    expected = rater.rate([text]).row(0, named=True)
    expect(page.locator("#rated b")).to_have_text([f"{expected[f'{aspect}_pred']} of 5" for aspect in ASPECTS])
    expect(page.locator("#rated mark.negative")).to_have_text("The room was filthy.")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    expect(page.locator("#review button")).to_be_focused()


def test_upload_returns_rated_table_and_report(open_page, server, rater, unseen, tmp_path):
    unseen.with_columns(pl.col("date").dt.to_string("01/%m/%Y")).write_csv(file := tmp_path / "hotel.csv")
    page = open_page(server.url)
    page.set_input_files("[name=file]", file)
    page.check("[name=by][value=trip]")
    page.click("text=Rate and report")
    expect(page.locator("#upload + .note")).to_contain_text("could start with the day or the month")
    expect(page.locator("#upload + .note")).to_contain_text("“Day first” under “Dates such as 01/02/2024”")
    assert page.get_by_label("Dates such as 01/02/2024").locator("option[value=dmy]").text_content() == "Day first"
    page.select_option("[name=date_order]", "dmy")
    page.select_option("[name=period]", "quarter")
    page.fill("[name=compare]", "trip=Couple,Family")
    page.check("[name=deduplicate]")
    page.click("text=Rate and report")
    report_path = download_file(page, "Download the report", tmp_path / "report.html")
    rated_table = pl.read_csv(download_file(page, "Download the rated table", tmp_path / "rated.csv"))
    assert_frame_equal(rated_table.select("^.*_pred$"), rater.rate(unseen).select("^.*_pred$"))

    report_page = open_page(report_path.as_uri())
    assert report_page.inner_text("h1") == "hotel.csv"
    assert report_page.locator("#trends > .panels .plot").count() == 5
    expect(report_page.locator("#comparison .sides .name")).to_have_text(["Couple", "Family"])
    assert "Q1 2024" in report_page.inner_text(".lead")


def test_corrected_file_replaces_error_and_messages_are_shown(open_page, server, unseen, tmp_path):
    (file := tmp_path / "hotel.csv").write_text("")
    page = open_page(server.url, width=360)
    page.set_input_files("[name=file]", file)
    expect(page.locator("#file + .note")).to_contain_text("hotel.csv")
    foreign_text = "Das Frühstück war köstlich, aber die Zimmer wären schöner gewesen, hätte jemand geputzt."
    file.write_bytes(unseen.head(20).with_columns(review=pl.lit(foreign_text)).write_csv().encode("cp1252"))
    page.set_input_files("[name=file]", file)
    expect(page.locator("#reading")).to_contain_text("Reading hotel.csv as cp1252")
    expect(page.locator("#file + .note")).to_be_empty()
    page.click("text=Rate and report")
    expect(page.locator("#downloads .warning")).to_contain_text("mostly unknown to the model")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.select_option("[name=encoding]", "cp1251")
    expect(page.locator(".preview")).to_contain_text("Frьhstьck")
    expect(page.locator("#downloads a")).to_have_count(0)


def test_text_order_and_stars_apply_to_rated_table(open_page, server, rater, unseen, tmp_path):
    reviews = unseen.head(30).select("title", "review", "stars", score=6 - pl.col("stars"))
    reviews.write_csv(file := tmp_path / "hotel.csv")
    page = open_page(server.url)
    page.set_input_files("[name=file]", file)
    page.get_by_label("Move review earlier").click()
    expect(page.locator("#text li")).to_contain_text(["reviewas title", "titleas review"])
    swapped_reviews = reviews.select(title="review", review="title", stars="score")
    for column, uses_stars in (("score", True), ("", False)):
        page.select_option("[name=overall]", column)
        expect(page.locator("#downloads a")).to_have_count(0)
        page.click("text=Rate and report")
        rated_table = pl.read_csv(download_file(page, "Download the rated table", tmp_path / "rated.csv"))
        expected = rater.rate(swapped_reviews, overall=uses_stars)
        assert_frame_equal(*(table.select("^.*_expected$") for table in (rated_table, expected)), check_dtypes=False)
        report_path = download_file(page, "Download the report", tmp_path / "report.html")
        assert ('id="drivers"' in report_path.read_text()) == uses_stars


def test_oversized_file_is_not_sent(open_page, server):
    page = open_page(server.url)
    page.set_input_files("[name=file]", {"name": "big.csv", "mimeType": "text/csv", "buffer": b"a" * 2_000_001})
    expect(page.locator("#file + .note")).to_contain_text("This server takes 2 MB")


def test_token_unlocks_page_and_names_are_escaped(open_page, token_server, markup_names, unseen, tmp_path):
    page = open_page(token_server.url)
    for token, expected_status in (("wrong-token", "That is not this server's token."), (token_server.token, "")):
        assert page.locator("#review").is_hidden()
        page.fill("[name=token]", token)
        page.click("text=Unlock")
        expect(page.locator("#unlock + .note")).to_have_text(expected_status)
    page.get_by_label(markup_names["review"], exact=True).fill(text := "<img src=z onerror=alert(3)> Tiny room.")
    page.click("#review button")
    expect(page.locator("#rated th")).to_have_text([markup_names[aspect] for aspect in ASPECTS])
    expect(page.locator("#rated article")).to_have_text(text)
    unseen.rename(markup_names).write_csv(file := tmp_path / "markup.csv")
    page.set_input_files("[name=file]", file)
    expect(page.locator("#by")).to_contain_text(markup_names["trip"])
    assert page.locator("img").count() == 0
