import numpy as np

from aspectra.inference.decoding import decode_levels


def test_squared_weight_trades_accuracy_for_squared_error():
    probabilities, level_counts = np.array([[[0.4, 0, 0.25, 0, 0.35]]]), np.array([5])
    assert [decode_levels(probabilities, level_counts, weight).item() for weight in (0, 0.1)] == [0, 2]
