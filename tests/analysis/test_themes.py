from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aspectra import AspectraError, Rater, analyse
from aspectra.analysis.dataset import Measure
from aspectra.analysis.themes import ThemeState, compute_coverage, detection, find_themes, rename_themes
from aspectra.inference.sentence_encoder import SentenceEncoder
from aspectra.schema.scale import Scale
from aspectra.text.vocabulary import Vocabulary

# The words of one entry are synonyms, and the entries are unrelated.
SYNONYMS = (
    *("noisy loud", "dirty filthy", "spacious", "leaking", "acme", "worst terrible dire", "great", "not"),
    *("pool", "shallow", "costs expensive", "avoid"),
)
FUNCTION_WORDS = ("it", "was", "is", "so", "the", "but", "at", "all", "😡")
OTHER = 2  # the aspect index of an opinion that fits neither aspect


def build_encoder(seed=0, long_words=()):
    """Return an encoder whose space is rotated by `seed`, as another model's would be. `long_words` are specific."""
    groups = [group.split() for group in SYNONYMS] + [[word] for word in FUNCTION_WORDS]
    words = [word for group in groups for word in group]
    vocabulary = Vocabulary.from_texts(pl.DataFrame({"text": [""]}), keywords=words)
    axes = np.linalg.qr(np.random.default_rng(seed).normal(size=(64, 64)))[0]
    vectors = np.zeros((len(vocabulary), 64))
    for axis, group in zip(axes, groups, strict=False):
        vectors[vocabulary.lookup(pl.Series(group))] = axis * (0.1 if group[0] in FUNCTION_WORDS else 1)
    vectors[vocabulary.lookup(pl.Series(long_words, dtype=pl.String))] *= 2
    return SentenceEncoder.from_word_vectors(vocabulary, vectors)


def repeat(count, *texts, aspect=0, polarity="negative"):
    return [(aspect, polarity, text) for text in islice(cycle(texts), count)]


@pytest.fixture
def build_dataset(make_measure, make_dataset):
    """Return a factory of datasets with one review for each (aspect index, polarity, text)."""

    def build(opinions, extra_spans=()):
        aspects = [make_measure(name, np.full(len(opinions), 3)) for name in ("rooms", "bar")]
        return make_dataset(aspects, spans=[*((row, *opinion) for row, opinion in enumerate(opinions)), *extra_spans])

    return build


def test_one_cause_is_one_theme_across_wordings_and_aspects(build_dataset):
    opinions = repeat(20, "It was noisy.") + repeat(9, "so loud", "terrible noisy", aspect=1)
    opinions += repeat(12, "It was filthy.", "dirty", aspect=OTHER) + repeat(3, "leaking")
    opinions += repeat(7, "It is spacious.", polarity="positive") + repeat(5, "loud", polarity="neutral")
    themes = find_themes(build_dataset(opinions, [(0, 1, "negative", "loud")]), build_encoder())
    assert themes.table.select("name", "aspect", "polarity", "reviews").rows() == [
        ("It was noisy", "rooms", "negative", 29),
        ("It was filthy", "other", "negative", 12),
        ("It is spacious", "rooms", "positive", 7),
    ]
    assert themes.table["share"][0] == 29 / 56
    assert themes.table["words"][0] == "noisy, loud"
    assert set(themes.table["quotes"][1]) == {"It was filthy.", "dirty"}
    assert themes.members["row"].to_list() == [*range(41), *range(44, 51)]
    assert themes.list_review_themes(56).gather([0, 41, 44]).to_list() == [["It was noisy"], [], ["It is spacious"]]


def test_bare_sentiment_and_brand_form_no_theme(build_dataset):
    opinions = repeat(30, "worst acme", "so dire", "😡") + repeat(30, "acme is terrible", aspect=1)
    opinions += repeat(10, "acme is noisy") + repeat(2, "terrible zorp blick")
    themes = find_themes(build_dataset(opinions, [(0, 0, "negative", "leaking")]), build_encoder())
    assert themes.table.select("name", "reviews").rows() == [("Acme is noisy", 10)]
    # Row 0 also states a cause, and the last two rows may do so in unknown words.
    assert themes.sentiment_rows["negative"].tolist() == list(range(1, 60))


def test_opinion_with_two_causes_counts_in_both_themes(build_dataset):
    opinions = repeat(20, "noisy") + repeat(15, "dirty") + repeat(1, "It was loud, so filthy") + repeat(99, "leaking")
    themes = find_themes(build_dataset(opinions), build_encoder(long_words=("noisy", "loud", "dirty", "filthy")))
    assert themes.table.select("name", "reviews").rows() == [("Leaking", 99), ("Noisy", 21), ("Dirty", 16)]
    assert themes.list_review_themes(135)[35].to_list() == ["Noisy", "Dirty"]


def test_topic_without_a_verdict_is_in_no_theme(build_dataset):
    praise = repeat(40, "great pool", polarity="positive") + repeat(40, "spacious", polarity="positive", aspect=1)
    opinions = repeat(30, "The pool was terrible") + repeat(10, "It was the pool") + repeat(30, "noisy", aspect=1)
    themes = find_themes(build_dataset(opinions + praise), build_encoder())
    assert ("The pool was terrible", 30) in themes.table.select("name", "reviews").rows()
    assert themes.members.filter(pl.col("row").is_between(30, 39)).is_empty()


def test_word_of_a_sentiment_phrase_may_name_a_cause(build_dataset):
    opinions = repeat(12, "so expensive") + repeat(9, "avoid at all costs")
    themes = find_themes(build_dataset(opinions), build_encoder())
    assert themes.table.select("name", "reviews").rows() == [("So expensive", 12)]
    assert themes.sentiment_rows["negative"].tolist() == list(range(12, 21))


def test_copies_of_one_long_opinion_form_no_theme(build_dataset):
    opinions = repeat(20, "noisy") + repeat(9, "It was leaking" + ", so it was leaking" * 3)
    assert find_themes(build_dataset(opinions), build_encoder()).table["name"].to_list() == ["Noisy"]


def test_name_has_no_negation_that_its_theme_lacks(build_dataset):
    opinions = repeat(12, "it was so noisy", "it is noisy") + repeat(3, "It was not noisy.")
    assert "not" not in find_themes(build_dataset(opinions), build_encoder()).table["name"].item()


@pytest.mark.parametrize("seed", range(5))
def test_random_opinions_give_consistent_themes_that_their_state_reproduces(build_dataset, seed):
    generator = np.random.default_rng(seed)
    words = [*" ".join(SYNONYMS).split(), *FUNCTION_WORDS, "zorp", ","]
    opinions = [
        (aspect, polarity, " ".join(generator.choice(words[offset:], word_count)))
        for aspect, word_count in generator.integers((0, 1), (3, 6), (200, 2)).tolist()
        for offset, polarity in [(0, "negative") if generator.random() < 0.7 else (4, "positive")]
    ]
    dataset = build_dataset(opinions)
    themes = find_themes(dataset, build_encoder())
    assert themes.table.height > 0
    assert dict(themes.members["theme"].value_counts().rows()) == dict(themes.table["theme", "reviews"].rows())
    repeated = find_themes(dataset, build_encoder(), themes.state)
    assert (repeated.table.rows(), repeated.state) == (themes.table.rows(), themes.state)


def test_opinions_outside_the_sample_are_counted(build_dataset, monkeypatch):
    monkeypatch.setattr(detection, "_MAX_SAMPLE_OPINIONS", 40)
    monkeypatch.setattr("aspectra.analysis.themes.drafts._BATCH_SIZE", 64)
    themes = find_themes(build_dataset(repeat(300, "noisy") + repeat(200, "dirty")), build_encoder())
    assert themes.table["reviews"].to_list() == [300, 200]


def test_word_unknown_to_the_encoder_forms_a_theme(build_dataset):
    opinions = repeat(20, "noisy") + repeat(9, "It is the zorp", "the worst zorp", "so zorp")
    table = find_themes(build_dataset(opinions), build_encoder()).table
    assert table.select("words", "reviews").rows() == [("noisy", 20), ("zorp", 9)]


def test_name_has_no_conjunction_markup_or_emoji(build_dataset):
    table = find_themes(build_dataset(repeat(5, "but it was <b>noisy</b>!! 😡")), build_encoder()).table
    assert table["name"].to_list() == ["It was noisy"]


@pytest.mark.parametrize("opinions", [repeat(12, "noisy", polarity="neutral"), repeat(12, "worst"), repeat(1, "zorp")])
def test_no_recurring_cause_gives_empty_tables(build_dataset, opinions):
    themes = find_themes(build_dataset(opinions), build_encoder())
    assert (themes.table.height, themes.members.height, themes.state) == (0, 0, ThemeState())
    assert themes.list_review_themes(2).to_list() == [[], []]


def test_state_keeps_ids_and_names_for_another_model_and_admits_new_themes(build_dataset, tmp_path):
    first_dataset = build_dataset(repeat(20, "It was noisy.") + repeat(10, "It was dirty."))
    first = find_themes(first_dataset, build_encoder())
    assert find_themes(first_dataset, build_encoder(), first.state).state == first.state
    first.state.save(tmp_path / "themes.json")

    dataset = build_dataset(repeat(30, "It is leaking.") + repeat(6, "so filthy"))
    second = find_themes(dataset, build_encoder(seed=1), ThemeState.load(tmp_path / "themes.json"))
    assert second.table.select("theme", "name", "reviews").rows() == [(2, "It is leaking", 30), (1, "It was dirty", 6)]

    # A theme that one run lacks returns with its id, even below the size at which it would be clustered.
    third = find_themes(build_dataset(repeat(4, "loud")), build_encoder(), second.state)
    assert third.table.select("theme", "name").rows() == [(0, "It was noisy")]


def test_edited_name_is_masked_and_deleted_id_is_not_reused(build_dataset):
    dataset = build_dataset(repeat(20, "noisy") + repeat(10, "dirty"))
    state = find_themes(dataset, build_encoder()).state
    edited_theme = state.themes[0].model_copy(update={"name": "Ask jo@example.com"})
    table = find_themes(dataset, build_encoder(), state.model_copy(update={"themes": (edited_theme,)})).table
    assert table.select("theme", "name").rows() == [(0, "Ask " + "•" * 14), (2, "Dirty")]


@pytest.fixture
def three_complaints(build_dataset):
    """A dataset with the complaint themes 0, 1 and 2, and the praise theme 3."""
    opinions = repeat(20, "noisy") + repeat(10, "dirty") + repeat(8, "leaking")
    return build_dataset(opinions + repeat(5, "spacious", polarity="positive"), [(0, 0, "negative", "so filthy")])


def test_edits_survive_another_model_and_new_data(three_complaints, build_dataset, tmp_path):
    state = find_themes(three_complaints, build_encoder()).state
    state.merge([1, 0]).rename(0, " Room \n upkeep ").hide(2, True).save(tmp_path / "themes.json")
    edited_state = ThemeState.load(tmp_path / "themes.json")
    table = find_themes(three_complaints, build_encoder(), edited_state).table
    # Row 0 has both causes, and counts once.
    assert table.select("theme", "name", "reviews").rows() == [(1, "Room upkeep", 30), (3, "Spacious", 5)]

    new_dataset = build_dataset(repeat(7, "so loud") + repeat(2, "it was filthy") + repeat(12, "it is leaking"))
    themes = find_themes(new_dataset, build_encoder(seed=1), edited_state)
    assert themes.table.select("theme", "name", "reviews").rows() == [(1, "Room upkeep", 9)]
    shown_table = find_themes(new_dataset, build_encoder(seed=1), themes.state.hide(2, False)).table
    assert shown_table.select("theme", "reviews").rows() == [(2, 12), (1, 9)]


def test_merging_a_merged_theme_moves_all_its_parts(three_complaints):
    state = find_themes(three_complaints, build_encoder()).state.merge([1, 0]).merge([2, 0]).rename(2, "Noisy")
    table = find_themes(three_complaints, build_encoder(), ThemeState(**state.model_dump())).table
    assert table.select("theme", "name", "reviews").row(0) == (2, "Noisy", 38)


@pytest.mark.parametrize(
    ("method", "arguments", "expected_message"),
    [
        ("rename", (9, "Name"), "no theme with the id 9"),
        ("rename", (0, " "), "1 to 200 characters, not 0"),
        ("rename", (0, "x" * 201), "1 to 200 characters, not 201"),
        ("rename", (0, "LEAKING"), "Another theme is named"),
        ("merge", ([0, 0],), "at least two"),
        ("merge", ([0, 3],), "one polarity"),
        ("hide", (-1, True), "no theme with the id -1"),
    ],
)
def test_invalid_edit_is_an_error(three_complaints, method, arguments, expected_message):
    state = find_themes(three_complaints, build_encoder()).state
    with pytest.raises(AspectraError, match=expected_message):
        getattr(state, method)(*arguments)


def test_namer_names_only_default_names_and_invalid_names_are_ignored(three_complaints, build_dataset):
    state = find_themes(build_dataset(repeat(9, "noisy")), build_encoder()).state.rename(0, "Loud")
    received_samples = []

    def name_themes(samples):
        received_samples.extend(samples)
        return ["Ask  jo@example.com", "loud", None]

    themes = rename_themes(find_themes(three_complaints, build_encoder(), state), name_themes)
    assert [(sample.review_count, set(sample.examples)) for sample in received_samples] == [
        (11, {"dirty", "so filthy"}),
        (8, {"leaking"}),
        (5, {"spacious"}),
    ]
    expected_names = ["Loud", "Ask " + "•" * 14, "Leaking", "Spacious"]
    assert themes.table["name"].to_list() == [theme.name for theme in themes.state.themes] == expected_names


THEME_JSON = '{"id": 0, "name": "Noisy", "polarity": "negative", "patterns": [{"words": ["noisy"]}]}'


@pytest.mark.parametrize(
    ("content", "expected_fault"),
    [
        ("{", "Invalid JSON"),
        ('{"format": 2}', "format"),
        (f'{{"themes": [{THEME_JSON.replace("Noisy", " ")}]}}', "themes.0.name"),
        (f'{{"themes": [{THEME_JSON}, {THEME_JSON}]}}', "same id"),
        (f'{{"themes": [{THEME_JSON}, {THEME_JSON.replace("0", "1")}]}}', "same name"),
        (f'{{"themes": [{THEME_JSON[:-1]}, "merged_into": 0}}]}}', "not an unmerged theme"),
    ],
)
def test_invalid_state_file_is_an_error(tmp_path, content, expected_fault):
    (tmp_path / "themes.json").write_text(content)
    with pytest.raises(AspectraError, match=f"themes.json is not a valid file of themes.*{expected_fault}"):
        ThemeState.load(tmp_path / "themes.json")


def test_coverage_counts_reviews(build_dataset):
    opinions = repeat(8, "noisy") + repeat(3, "worst") + repeat(2, "leaking")
    dataset = build_dataset(opinions + repeat(5, "spacious", polarity="positive"))
    stars = np.array([1, 1, 1, 4, 4, 5, 10, np.nan, 1, 1, 9, 2, 9, 3, 9, 9, 9, 9])
    rated_dataset = replace(dataset, overall=Measure.from_ratings("stars", Scale(low=1, high=10), stars))
    themes = find_themes(dataset, build_encoder())
    assert compute_coverage(rated_dataset, themes).to_dicts() == [
        {"low_star_reviews": 9, "with_complaint": 8, "with_theme": 5, "sentiment_only": 2}
        | {"complaining_reviews": 13, "complaining_with_theme": 8, "complaining_sentiment_only": 3}
    ]
    assert compute_coverage(rated_dataset, None).row(0) == (9, 8, None, None, 13, None, None)
    assert compute_coverage(dataset, themes).row(0) == (None, None, None, None, 13, 8, 3)


@pytest.mark.parametrize("model_name", ["format-1/fast", "format-1/transformer", "format-2/fast"])
def test_model_without_sentence_encoder_has_themes(model_name, unseen):
    report = analyse(Rater.load(Path(__file__).parents[1] / "saved" / model_name), unseen)
    assert report.tables["themes"].height >= 3
    assert report.review_themes.list.contains(report.tables["themes"]["name"][0]).any()
