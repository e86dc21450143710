"""Synthetic reviews of a fictional hotel, for the demo and the tests. They are not suitable for measuring accuracy."""

import datetime
import random

import polars as pl

# For each aspect: its nouns, and its adjectives for each rating from 1 to 5.
_LEXICON = {
    "rooms": (
        ["room", "bed", "bathroom", "shower", "balcony"],
        [
            ["filthy", "broken"],
            ["tiny", "worn", "noisy"],
            ["basic", "plain"],
            ["comfortable", "bright"],
            ["gorgeous", "spotless"],
        ],
    ),
    "service": (
        ["service", "staff", "receptionist", "porter", "manager"],
        [
            ["rude", "hostile"],
            ["slow", "careless"],
            ["correct", "distant"],
            ["friendly", "helpful"],
            ["lovely", "delightful"],
        ],
    ),
    "food": (
        ["food", "breakfast", "dinner", "coffee", "buffet"],
        [
            ["inedible", "stale"],
            ["cold", "bland", "greasy"],
            ["ordinary", "simple"],
            ["tasty", "fresh"],
            ["delicious", "superb"],
        ],
    ),
    "price": (
        ["price", "bill", "rate", "cost"],
        [
            ["outrageous", "absurd"],
            ["steep", "high"],
            ["average", "usual"],
            ["fair", "reasonable"],
            ["unbeatable", "generous"],
        ],
    ),
}
_OPINION_TEMPLATES = ["the {0} was {1}", "{1} {0}", "we found the {0} {1}", "our {0} was really {1}", "such a {1} {0}"]
_NEUTRAL_TEMPLATES = [
    "We stayed for {} nights",
    "I booked {} weeks ahead",
    "There were {} of us",
    "We drove {} hours to get there",
]
_TITLES = ["Never again", "Not for us", "Mixed feelings", "A good stay", "We will be back"]  # for 1 to 5 stars
_TRIP_TYPES = ["Business", "Couple", "Family"]
_START_DATE = datetime.date(2024, 1, 1)
_DAY_COUNT = 730

# Standard deviations of Gaussian noise, in rating points.
_REVIEWER_BIAS_STD = 0.6
_RATING_STD = 1
_STARS_STD = 0.3
_ADJECTIVE_STD = 0.35
_TITLE_STD = 0.7

_RATED_PROBABILITY = 0.85  # that an aspect's rating is filled in
_JOIN_PROBABILITY = 0.5  # that the first two opinions share a sentence

ASPECTS = tuple(_LEXICON)


def sample_reviews(count: int = 2000, seed: int = 0) -> pl.DataFrame:
    """Generate hotel reviews with known effects.

    Service has the largest weight in the stars, the food rating drops in the last quarter of the period, and families
    rate the price lower.

    Args:
        count: The number of reviews.
        seed: The random seed. Equal seeds give equal reviews.

    Returns:
        The columns `id`, `date`, `trip`, `title`, `review`, `stars`, and a rating or null for each of ASPECTS.
    """
    rng = random.Random(seed)
    rows = []
    for index in range(count):
        day, trip = rng.randrange(_DAY_COUNT), rng.choice(_TRIP_TYPES)
        ratings = _sample_ratings(rng, day, trip)
        stars = _round_rating((sum(ratings.values()) + 2 * ratings["service"]) / 6 + rng.gauss(0, _STARS_STD))
        review = _sample_text(rng, ratings)
        rows.append(
            {
                "id": f"{index + 1:05}",
                "date": _START_DATE + datetime.timedelta(day),
                "trip": trip,
                "title": _TITLES[_round_rating(stars + rng.gauss(0, _TITLE_STD)) - 1],
                "review": review,
                "stars": stars,
            }
            | {aspect: rating if rng.random() < _RATED_PROBABILITY else None for aspect, rating in ratings.items()}
        )
    return pl.DataFrame(rows)


def _sample_ratings(rng: random.Random, day: int, trip: str) -> dict[str, int]:
    reviewer_bias = rng.gauss(0, _REVIEWER_BIAS_STD)
    means = {
        "rooms": 3.8,
        "service": 3.1,
        "food": 3.9 - 1.2 * (day > 0.75 * _DAY_COUNT),
        "price": 3.3 - 0.7 * (trip == "Family"),
    }
    return {aspect: _round_rating(rng.gauss(mean + reviewer_bias, _RATING_STD)) for aspect, mean in means.items()}


def _sample_text(rng: random.Random, ratings: dict[str, int]) -> str:
    """Return a review with opinions on two or more aspects that follow `ratings`, and one neutral sentence."""
    clauses = []
    for aspect in rng.sample(ASPECTS, rng.randint(2, len(ASPECTS))):
        nouns, adjectives = _LEXICON[aspect]
        adjective = rng.choice(adjectives[_round_rating(ratings[aspect] + rng.gauss(0, _ADJECTIVE_STD)) - 1])
        clauses.append(rng.choice(_OPINION_TEMPLATES).format(rng.choice(nouns), adjective))
    if rng.random() < _JOIN_PROBABILITY:
        clauses[:2] = [", ".join(clauses[:2])]
    clauses.insert(rng.randrange(len(clauses) + 1), rng.choice(_NEUTRAL_TEMPLATES).format(rng.randint(2, 9)))
    return " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in clauses)


def _round_rating(value: float) -> int:
    return min(max(round(value), 1), 5)
