import numpy as np
import polars as pl
import pytest

from aspectra.data.role_detection import detect_roles

ROW_COUNT = 200
RNG = np.random.default_rng(0)
STARS = RNG.integers(1, 6, ROW_COUNT)
RATINGS = np.clip(STARS + RNG.integers(-1, 2, ROW_COUNT), 1, 5)
VOTES = RNG.geometric(0.5, ROW_COUNT) - 1
REVIEWS = [f"We stayed for {i} nights and found the staff kind but the room small." for i in range(ROW_COUNT)]
REPLIES = [f"Dear guest {i}, thank you for your feedback. We hope to see you again soon." for i in range(ROW_COUNT)]


def detect_role(name, cells, **other_columns):
    return detect_roles(pl.DataFrame({"body": REVIEWS, name: cells, **other_columns}))[name]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("Developer Reply Text", REVIEWS, "reply"),
        ("replyContent", REVIEWS, "reply"),
        ("responseFromOwnerText", REVIEWS, "reply"),
        ("Management response", REVIEWS, "reply"),
        ("note", REPLIES, "reply"),
        ("Open-Ended Response", REVIEWS, "text"),
        ("Negative_Review", ["No Negative"] * 190 + REVIEWS[:10], "text"),
        ("title", ["Good", "Very good"] * 100, "text"),
        ("thumbsUpCount", VOTES, "count"),
        ("cool", RNG.integers(0, 3, ROW_COUNT), "count"),
        ("kudos", VOTES, "count"),
        ("kudos", RNG.integers(0, 3, ROW_COUNT), "count"),
        ("store_id", RATINGS, "id"),
        ("reviewId", [f"x{i}" for i in range(ROW_COUNT)], "id"),
        ("Staff were helpful", RATINGS, "rating"),
        ("wifi", np.where(VOTES == 0, 0, RATINGS), "rating"),
        ("Easy to use", ["Agree", "Strongly disagree"] * 100, "rating"),
        ("cleanliness", (2 * STARS - RNG.random(ROW_COUNT)).round(1), "rating"),
        ("price", RNG.uniform(1, 9, ROW_COUNT).round(2), "other"),
        ("Average_Score", RNG.uniform(7, 9, ROW_COUNT).round(1), "other"),
    ],
)
def test_role_beside_reviews_and_stars(name, cells, expected):
    assert detect_role(name, cells, stars=STARS) == expected


def test_votes_differ_from_ratings_by_distribution_without_stars():
    assert detect_role("kudos", VOTES) == "count"
    assert detect_role("wifi", np.where(VOTES == 0, 0, RATINGS)) == "rating"


def test_only_text_column_is_not_a_reply():
    assert detect_roles(pl.DataFrame({"reply": REVIEWS})) == {"reply": "text"}


def test_survey_question_identifies_overall_column():
    frame = pl.DataFrame({"Q1": RATINGS, "Q2": STARS, "Q3": REVIEWS})
    assert detect_roles(frame, {"Q2": "How was your stay overall?"}) == {"Q1": "rating", "Q2": "overall", "Q3": "text"}
