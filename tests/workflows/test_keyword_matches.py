import polars as pl

from aspectra.workflows.keyword_matches import find_keyword_matches, sample_sentences

TEXTS = pl.DataFrame(
    {
        "title": ["Small ROOMS", None, "Fine", "Late"],
        "review": [
            "It cost 4.50 a night. The room smelt &amp; leaked!",
            "Room service was slow.<br>Mushroom soup.",
            "房间很干净。服务不好。",
            "Mail a@example.com about the bed (c++).",
        ],
    }
)


def list_hits(matches):
    return {text: [text[start:end] for start, end in spans] for text, spans in matches.examples}


def test_keywords_match_whole_words_in_any_case_and_in_plural():
    matches = find_keyword_matches(sample_sentences(TEXTS), ["room", "pool"])
    assert matches.share == 0.5
    assert matches.unmatched_keywords == ["pool"]
    assert list_hits(matches) == {
        "Small ROOMS": ["ROOMS"],
        "The room smelt & leaked!": ["room"],
        "Room service was slow.": ["Room"],
    }


def test_excluded_phrase_is_no_match():
    assert find_keyword_matches(sample_sentences(TEXTS), ["room"], ["room service"]).share == 0.25


def test_examples_take_keywords_in_turn():
    matches = find_keyword_matches(sample_sentences(TEXTS), ["房间", "room", "night"], example_count=3)
    assert [text for text, _ in matches.examples] == [
        "房间很干净。",
        "The room smelt & leaked!",
        "It cost 4.50 a night.",
    ]


def test_keyword_is_literal_and_example_is_masked():
    ((text, hits),) = list_hits(find_keyword_matches(sample_sentences(TEXTS), ["(c++)"])).items()
    assert hits == ["(c++)"]
    assert text.startswith("Mail ")
    assert "example" not in text
