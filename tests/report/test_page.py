"""Browser tests of the report, in Chromium."""

import re
from dataclasses import replace
from datetime import date
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import polars as pl
import pytest
from playwright.sync_api import expect

from aspectra import Rater, analyse
from aspectra.analysis.results import run_analyses
from aspectra.data.synthetic import ASPECTS
from aspectra.report import page as page_module

# Follows links, and returns what each states and what the browser then shows. A kind of link is a section and a set of
# filters; `limit` links of each kind are followed, and the first has its whole list rendered.
VISIT_LINKS_SCRIPT = """async ([selector, limit]) => {
  const results = [], visitCounts = {};
  for (const link of document.querySelectorAll(selector)) {
    const section = link.closest("section").id, count = Number(link.dataset.count);
    const kind = section + [...new URLSearchParams(link.hash.split("?")[1]).keys()];
    if ((visitCounts[kind] = (visitCounts[kind] ?? 0) + 1) > limit) continue;
    if (location.hash === link.hash) await showUrlState();
    else await new Promise((resolve) => {
      addEventListener("hashchange", () => queueMicrotask(resolve), { once: true });
      link.click();
    });
    const more = document.getElementById("more");
    while (visitCounts[kind] === 1 && !more.hidden) showNextPage();
    results.push({
      section, count, url: link.hash, text: link.ariaLabel ?? link.textContent,
      heading: document.getElementById("matches").textContent, sample: document.getElementById("sample").textContent,
      listed: more.hidden ? document.querySelectorAll("article").length : null,
    });
    reviewList.replaceChildren(); // saves the layout of a long list
  }
  return results;
}"""


@pytest.fixture(scope="module")
def predictions(rater, table):
    return rater.rate(table, evidence=True, overall=False)


def format_reviews(count):
    return f"{count:,} review{'' if count == 1 else 's'}"


def wait_for_list(page):
    page.locator("dialog[open]").wait_for()
    while page.get_attribute("dialog", "data-url") != page.evaluate("location.hash"):
        page.wait_for_timeout(10)


def list_review_ids(page):
    wait_for_list(page)
    page.evaluate("while (!document.getElementById('more').hidden) showNextPage()")
    return page.locator("article p[data-column=Title]").all_text_contents()


def assert_lists(page, expected):
    expect(page.locator("#matches")).to_have_text(format_reviews(expected.height))
    assert sorted(list_review_ids(page)) == sorted(expected["id"]) != []


def has_opinion(aspect, polarity):
    return pl.col(f"{aspect}_evidence").list.eval(pl.element().struct["polarity"] == polarity).list.any()


@pytest.mark.parametrize("report_name", ["report", "unrated_report"])
def test_every_figure_lists_as_many_reviews_as_it_counts(open_report, request, report_name):
    page = open_report(request.getfixturevalue(report_name))
    links = page.evaluate(VISIT_LINKS_SCRIPT, ["main a[data-count]", 3])
    assert {link["section"] for link in links} == set(page.eval_on_selector_all("section", "s => s.map(e => e.id)"))
    for link in links:
        assert (link["heading"], link["sample"]) == (format_reviews(link["count"]), ""), link
        assert link["listed"] in (None, link["count"]), link
        if stated_count := re.search(r"([\d,]+) (review|rating|complaint|times)|· ([\d,]+)$|^([\d,]+)$", link["text"]):
            assert f"{link['count']:,}" in stated_count.groups(), link


@pytest.mark.parametrize("chart", ["rating food", "aspect food", "theme"])
def test_chart_point_lists_as_many_reviews_as_it_counts(open_report, report, chart):
    page = open_report(report)
    plot = page.locator(f"main [data-chart^='{chart}'] .plot").first
    plot.press("End")
    stated_count = re.search(r"\), (\d+) (of|reviews)", plot.get_attribute("aria-valuetext"))[1]
    plot.press("Enter")
    assert len(list_review_ids(page)) == int(stated_count) > 0


def test_figures_list_the_expected_rows(open_report, report, predictions):
    page = open_report(report)
    for selector, condition in (
        ("#stars .histogram a[title^='Rated 2']", pl.col("stars") == 2),
        ("#aspects tr:has-text('Food') [data-label=Complain] a", has_opinion("food", "negative")),
        ("#aspects tr:has-text('Food') [data-label='Mean rating'] a", pl.col("food").is_not_null()),
        ("#segments tr:has-text('Family') td:last-child a", (pl.col("trip") == "Family") & (pl.col("price") > 0)),
        ("#comparison .sides > :last-child a", pl.col("release") == "2.0"),
        ("#coverage a", pl.col("stars") <= 2),
        ("#about .duplicates a", pl.col("review").str.contains("refund")),
    ):
        page.locator(selector).first.click()
        assert_lists(page, predictions.filter(condition))
        page.click("#close")


def test_chart_responds_to_mouse_keyboard_and_touch(open_report, report, table):
    page = open_report(report, width=360)
    plot = page.locator("[data-chart='rating food'] .plot")
    rated = table.drop_nulls("food")
    plot.click(position={"x": 2, "y": 50})
    assert_lists(page, rated.filter(pl.col("date") < date(2024, 2, 1)))
    expect(page.locator("#matches")).to_be_focused()
    page.keyboard.press("Escape")
    expect(plot).to_be_focused()

    for key in ("Home", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    assert_lists(page, rated.filter(pl.col("date").dt.truncate("1mo") == date(2024, 2, 1)))
    page.go_back()

    plot.tap(position={"x": plot.bounding_box()["width"] - 2, "y": 50})
    expect(page.locator(".chart.active .readout")).to_contain_text("Dec 2025")
    expect(page.locator("dialog")).to_be_hidden()
    page.locator(".chart.active .readout a").tap()
    assert_lists(page, rated.filter(pl.col("date") >= date(2025, 12, 1)))


def test_filters_combine_and_survive_reload_and_back(open_report, report, predictions):
    page = open_report(report)
    page.click("nav .button")
    expect(page.locator("article")).to_have_count(20)
    page.click("#more")
    expect(page.locator("article").nth(20)).to_be_focused()
    page.click("#filters summary")
    page.fill("[name=search]", "BREAKFAST")
    history = [predictions.filter(pl.col("review").str.contains("(?i)breakfast"))]
    assert_lists(page, history[0])
    for name, label, condition in (
        ("aspect", "Food", pl.col("food_evidence").list.len() > 0),
        ("polarity", "Complaints", has_opinion("food", "negative")),
        ("segment.trip", "Family", pl.col("trip") == "Family"),
        ("rating.food", "2", pl.col("food") == 2),
    ):
        page.select_option(f"[name='{name}']", label=label)
        history.append(history[-1].filter(condition))
        assert_lists(page, history[-1])
    page.reload()
    assert_lists(page, history[-1])
    assert (page.input_value("[name=search]"), page.input_value("[name='rating.food']")) == ("BREAKFAST", "2")
    page.go_back()
    assert_lists(page, history[-2])
    page.click(".chip:has-text('Family')")
    assert_lists(page, history[-3])
    page.click("#clear")
    assert_lists(page, predictions)


def test_unknown_filter_value_matches_nothing_and_says_so(open_report, report):
    page = open_report(report)
    page.goto(page.url + "#reviews?theme=<img src=x>&sort=aspect")
    expect(page.locator("#matches")).to_have_text("0 reviews")
    expect(page.locator(".chip")).to_contain_text("<img src=x> (not in this report)")


def test_reviews_show_and_sort_by_their_own_ratings(open_report, report, table):
    page = open_report(report)
    page.click("nav .button")
    for label, is_descending in (("Food, lowest first", False), ("Food, highest first", True)):
        page.select_option("[name=sort]", label=label)
        expected = table.sort("food", descending=is_descending, nulls_last=True, maintain_order=True)
        assert list_review_ids(page) == expected["id"].to_list()
    row, article = expected.row(0, named=True), page.locator("article").first
    assert article.locator(".stars").text_content() == f"★ {row['stars']} of 5"
    expected_ratings = [f"{aspect.title()} {row[aspect]}/5" for aspect in ASPECTS if row[aspect]]
    assert article.locator(".rating").all_text_contents() == expected_ratings


def test_highlights_match_evidence_and_are_labelled(open_report, report, predictions):
    page = open_report(report)
    page.click("#aspects tr:has-text('Food') [data-label=Complain] a")
    wait_for_list(page)
    evidence = dict(predictions["review", "food_evidence"].rows())
    for paragraph in page.locator("article p[data-column=Review]").all():
        spans = evidence[paragraph.text_content()]
        expected = [span["text"] for span in spans if span["polarity"] == "negative" and span["column"] == "review"]
        assert paragraph.locator("mark.negative").all_text_contents() == expected
    label = page.locator("article mark").first.evaluate("mark => getComputedStyle(mark, '::after').content")
    assert label == '"−\u00a0Food"'


def test_search_ignores_accents_and_apostrophes_and_marks_hits(open_report, rater, unseen):
    texts = ["😀 The CAFÉ didn’t  open.", "The cafe\u0301 didn&#39;t open.", "The cafe didnt open.", "Café (a+b)."]
    page = open_report(analyse(rater, unseen.with_columns(unseen["review"].clone().scatter(range(4), texts))))
    page.click("nav .button")
    page.fill("[name=search]", "cafe didn't open")
    expect(page.locator("#matches")).to_have_text("3 reviews")
    hits = ["".join(article.locator(".hit").all_text_contents()) for article in page.locator("article").all()]
    assert hits == ["CAFÉ didn’t  open", "cafe\u0301 didn't open", "cafe didnt open"]
    page.fill("[name=search]", "(a+b")
    expect(page.locator("#matches")).to_have_text("1 review")


def test_entities_are_decoded_in_quotes_and_reviews(open_report, rater, unseen):
    text = "Tea &amp; cake.<br />The breakfast wasn&#39;t fresh &amp; the coffee was cold. Ask ysolde&#64;example.org"
    report = analyse(rater, unseen.head(20).with_columns(review=pl.lit(text), title=pl.lit("")))
    page = open_report(report)
    assert "wasn't fresh &" in page.text_content("main")
    assert not re.search("&amp;|&#39;|<br|ysolde", page.text_content("main"))
    page.click("#aspects tr:has-text('Food') [data-label=Complain] a")
    paragraph = page.locator("article p").first
    expect(paragraph).to_have_text(f"Tea & cake. The breakfast wasn't fresh & the coffee was cold. Ask {'•' * 18}")
    assert paragraph.locator("mark").last.text_content().endswith("was cold.")


@pytest.mark.parametrize("max_page_bytes", [0, 330_000])
def test_sample_is_declared_and_covers_every_theme_and_alert(open_report, report, monkeypatch, max_page_bytes):
    monkeypatch.setattr(page_module, "MAX_PAGE_BYTES", max_page_bytes)
    page = open_report(report)
    links = page.evaluate(VISIT_LINKS_SCRIPT, [":is(#complaints, #praise, #alerts) a.name", 1000])
    alerts = report.tables["alerts"].unique(["kind", "name"])
    assert len(links) == report.tables["themes"].height + alerts.height
    for link in links:
        assert link["heading"] == format_reviews(link["count"])
        assert link["listed"] != 0
        if link["listed"] is not None and link["listed"] < link["count"]:
            assert f"a sample: this page holds the text of {link['listed']} of them" in link["sample"]
    assert any(link["sample"] for link in links)
    page.fill("[name=search]", "the")
    expect(page.locator("#sample")).to_contain_text("Found in a sample")
    assert not max_page_bytes or len(report.html().encode()) <= max_page_bytes


def test_summary_sentences_link_to_figures_and_reviews(open_report, report):
    page = open_report(report)
    assert page.locator("#summary dd").count() == page.locator("#summary dd:has(a[data-count])").count() >= 4
    for link in page.locator("#summary dt a").all():
        link.click()
        expect(page.locator(link.get_attribute("href"))).to_be_focused()


def test_top_complaints_are_one_ranked_list_with_coverage(open_report, report):
    page = open_report(report)
    themes = report.tables["themes"].filter(polarity="negative").sort("reviews", descending=True, maintain_order=True)
    assert page.locator("#complaints .name").all_text_contents() == themes["name"].to_list()
    assert page.locator("#complaints q").count() > 0
    coverage = report.tables["coverage"].row(0, named=True)
    assert f"found a complaint in {coverage['with_complaint']} (" in page.inner_text("#coverage")


def test_filters_are_stated_beside_the_title(open_report, rater, unseen):
    page = open_report(analyse(rater, unseen, where={"trip": "Family"}))
    assert "trip is Family" in page.inner_text("header")


def test_estimate_among_mentions_is_not_shown_as_a_rating(open_report, unrated_report):
    page = open_report(unrated_report)
    assert page.locator("#trends [data-chart^=rating]").count() == 1  # the overall stars
    assert "Mean rating" not in page.inner_text("#aspects")
    assert "if nobody complained" in page.inner_text("#drivers")


def test_printing_opens_every_theme(open_report, report, monkeypatch):
    monkeypatch.setattr(page_module, "_MAX_OPEN_ROWS", 1)
    page = open_report(report)
    names = page.locator(":is(#complaints, #praise) .name:visible")
    assert names.count() < report.tables["themes"].height
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert names.count() == report.tables["themes"].height
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("#complaints details[open]").count() == 0


def test_opinions_without_aspect_are_listed_and_labelled(open_report, report, rater):
    dataset = report.findings.dataset
    evidence = dataset.evidence.with_columns(pl.col("aspect").replace(ASPECTS.index("food"), len(ASPECTS)))
    results = run_analyses(replace(dataset, evidence=evidence), rater.sentence_encoder)
    page = open_report(replace(report, findings=results))
    theme = results.tables["themes"].filter(aspect="other").row(0, named=True)
    page.locator("#complaints").get_by_text(theme["name"], exact=True).first.dispatch_event("click")
    assert len(list_review_ids(page)) == theme["reviews"]
    assert page.locator("article mark").first.get_attribute("data-label") == "−\u00a0Other"


def test_narrow_viewport_has_no_horizontal_overflow(open_report, report):
    page = open_report(report, width=360)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.click("#complaints a.name")
    wait_for_list(page)
    assert page.locator("dialog").evaluate("dialog => dialog.scrollWidth") == 360


def test_report_without_quotes_has_charts_but_no_data_of_single_reviews(open_report, rater, table):
    page = open_report(analyse(rater, table, date="date", by="trip", quotes=False))
    page.click("[data-chart='rating food']")
    expect(page.locator(".chart.active .readout")).to_contain_text("reviews")
    assert page.locator("#browser, q, a[href^='#reviews']").count() == 0
    assert page.evaluate("[data.facets, data.reviews]") == [[], []]
    # The model may count the complaint about coffee under `other`.
    assert set(page.locator("#complaints .name").all_text_contents()) - {"Other"} == set(map(str.title, ASPECTS))


def test_names_and_review_text_are_escaped(open_report, markup_model, markup_names, table):
    text = "=1+1 </script><img src=z onerror=alert(3)> <!-- \u2028"
    markup_table = table.with_columns(pl.col("trip").replace("Family", text), review=text + pl.col("review"))
    report = analyse(
        Rater.load(markup_model),
        markup_table.rename(markup_names),
        date="date",
        by=markup_names["trip"],
        compare={markup_names["trip"]: [text, "Couple"]},
        title="</title><img src=t>",
    )
    page = open_report(report)
    assert page.title().startswith("</title><img src=t>")
    assert page.locator("#aspects .name").all_text_contents() == [markup_names[name] for name in ASPECTS]
    page.locator("#segments th:has-text('=1+1') a").first.click()
    assert_lists(page, table.filter(trip="Family"))
    assert page.locator("article p").nth(1).text_content().startswith(text)
    for link in page.evaluate(VISIT_LINKS_SCRIPT, ["#aspects a", 1]):
        assert link["heading"] == format_reviews(link["count"])
    assert page.locator("img").count() == 0


def test_framed_page_reports_a_chosen_highlight_to_its_parent(rater, open_page, tmp_path):
    texts = ["😀 We came in May. The staff were rude, but the room was spotless! We left early."] * 12
    analyse(rater, pl.DataFrame({"text": texts}), "text").save(tmp_path / "report.html")
    (tmp_path / "index.html").write_text(
        '<link rel="icon" href="data:,"><script>onmessage = (event) => (window.highlight = event.data)</script>'
        '<iframe src="report.html#reviews" width="900" height="800" sandbox="allow-scripts allow-forms" '
        """onload="contentWindow.postMessage({ type: 'aspectra:enable-corrections' }, '*')"></iframe>"""
    )
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        page = open_page(f"http://127.0.0.1:{server.server_port}/")
        page.frame_locator("iframe").get_by_role("button", name="staff were rude").first.press("Enter")
        message = page.wait_for_function("window.highlight").json_value()
        server.shutdown()
    assert message["text"] == "The staff were rude, but the room was spotless!"
    assert message["highlight"].startswith("The staff were rude")
    assert message["highlightOpinions"] == [{"aspect": "service", "polarity": "negative"}]
    assert {opinion["polarity"] for opinion in message["opinions"]} == {"negative", "positive"}
