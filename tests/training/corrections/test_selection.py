import numpy as np

from aspectra.training.corrections.selection import select_sentences


def test_selection_takes_the_uncertain_sentence_of_each_topic_first():
    topics, uncertainty = np.repeat(np.arange(4), 5), np.tile([0.0, 0.1, 0.5, 0.1, 0.0], 4)
    indices = select_sentences(np.eye(4)[topics], uncertainty, 100, np.random.default_rng(0))
    assert sorted(indices[:4]) == [2, 7, 12, 17]
    assert sorted(indices) == list(range(20))
