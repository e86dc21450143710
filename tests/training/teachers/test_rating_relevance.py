import numpy as np

from aspectra.training.teachers.rating_relevance import find_rating_word_clauses


def test_word_that_ratings_tie_to_one_aspect_marks_its_mild_clauses_too():
    clauses = [
        *[("staff rude", (2, -1))] * 20,
        *[("stay awful", (2, 1.5))] * 20,  # moves both ratings
        *[("rare", (3, -1))] * 3,
        ("Staff slow", (0, -1)),
    ]
    texts, relevance = (np.array(values) for values in zip(*clauses, strict=True))
    mask = find_rating_word_clauses(texts.astype(object), relevance)
    assert set(texts[mask[:, 0]]) == {"staff rude", "Staff slow"}
    assert not mask[:, 1].any()
    assert not find_rating_word_clauses(texts.astype(object), relevance[:, :1]).any()
