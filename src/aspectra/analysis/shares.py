"""Shares of reviews: their confidence intervals, and the test between two of them. All arguments broadcast."""

import numpy as np
import polars as pl
from scipy.special import rel_entr
from scipy.stats import false_discovery_control

from aspectra.analysis.means import Z_95

MIN_LOG_ODDS_RATIO = np.log(1.25)  # a smaller difference is not flagged at any p-value
# The absence of a difference is reported only if the data could have shown one of this size.
DETECTABLE_LOG_ODDS_RATIO = np.log(2)
_FALSE_DISCOVERY_RATE = 0.05


def compute_share_interval(counts: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of Wilson's 95% interval for `counts` out of `totals`, which must be positive."""
    center = (counts + Z_95**2 / 2) / (totals + Z_95**2)
    margin = Z_95 * np.sqrt(counts * (totals - counts) / totals + Z_95**2 / 4) / (totals + Z_95**2)
    return np.where(counts == 0, 0, center - margin), np.where(counts == totals, 1, center + margin)


def compute_difference_interval(counts: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the bounds of Newcombe's 95% interval for the second share less the first.

    Args:
        counts: (..., 2) the count in each group.
        totals: (2,) the size of each group.
    """
    shares, (low, high) = counts / totals, compute_share_interval(counts, totals)
    difference, below, above = shares[..., 1] - shares[..., 0], shares - low, high - shares
    return difference - np.hypot(below[..., 1], above[..., 0]), difference + np.hypot(above[..., 1], below[..., 0])


def build_share_frame(counts: np.ndarray, totals: np.ndarray, is_visible: np.ndarray | bool = True) -> pl.DataFrame:
    """Return `reviews`, `complaints`, `share`, `low` and `high` for each entry of `counts`, in row-major order.

    All but `reviews`, which is `totals`, are null where `is_visible` is False.
    """
    counts, totals, is_visible = (array.ravel() for array in np.broadcast_arrays(counts, totals, is_visible))
    low, high = compute_share_interval(counts, totals)
    frame = pl.DataFrame({"complaints": counts.astype(np.int64), "share": counts / totals, "low": low, "high": high})
    return frame.select(pl.Series("reviews", totals, pl.Int64), pl.when(pl.Series(is_visible)).then(pl.all()))


def compute_log_odds(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Return the log odds of `counts` out of `totals`, with half a review added to each outcome to keep it finite."""
    return np.log((counts + 0.5) / (totals - counts + 0.5))


def compare_shares(
    counts: np.ndarray, totals: np.ndarray, other_counts: np.ndarray, other_totals: np.ndarray, correction: float = 0.5
) -> np.ndarray:
    """Run the likelihood-ratio test of equal shares.

    Args:
        counts: The count in the first group.
        totals: The size of the first group.
        other_counts: The count in the second group.
        other_totals: The size of the second group.
        correction: The continuity correction. With the default, tail probabilities are close to Fisher's exact test.

    Returns:
        The signed root of the deviance, which is standard normal for equal shares and positive if the first is larger.
    """
    pooled_share = (counts + other_counts) / (totals + other_totals)
    excess = counts - pooled_share * totals
    excess = np.sign(excess) * np.maximum(np.abs(excess) - correction, 0)
    deviance = 2 * sum(
        rel_entr(np.maximum(share * size + sign * direction * excess, 0), share * size)
        for size, sign in ((totals, 1), (other_totals, -1))
        for share, direction in ((pooled_share, 1), (1 - pooled_share, -1))
    )
    return np.sign(excess) * np.sqrt(np.maximum(deviance, 0))


def select_discoveries(p_values: np.ndarray) -> np.ndarray:
    """Return a mask of the `p_values` that are significant by the Benjamini-Hochberg procedure."""
    return false_discovery_control(p_values) < _FALSE_DISCOVERY_RATE
