"""Overdispersion: the variation of a share from period to period, beyond that of sampling.

In the model, each period's log odds deviates from the current level by normal noise, whose standard deviation is the
dispersion. Tests average over the posterior of the dispersion, so they stay valid with few periods.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import median_filter
from scipy.special import expit, log_softmax, logsumexp, ndtr, softmax

from aspectra.analysis.shares import compare_shares, compute_log_odds

# The constants were chosen on simulated series with dispersions of 0 to 0.6, and with planted spikes and shifts.
_DISPERSIONS = np.geomspace(0.01, 2, 40)  # the grid of the posterior
_PRIOR_SCALE = 0.25  # of the half-normal prior on a dispersion
# The series of one report have similar dispersions: their logarithms vary by this much around a common value.
_LOG_DISPERSION_SPREAD = 0.3
_ATYPICAL_SERIES_PROBABILITY = 0.05  # that a series' dispersion is independent of the others
# Shifts must not count as noise, so a difference between periods may be an outlier.
_OUTLIER_PROBABILITY, _OUTLIER_DISPERSION = 0.02, 1.5
# Nor must spikes, or several would hide each other: periods this many standard deviations above the running median.
_MIN_SPIKE_DEVIATIONS, _MEDIAN_WIDTH = 4, 7
_MEDIAN_ABSOLUTE_DIFFERENCE = 0.954  # between two independent standard normal values
_DIFFERENCE_WEIGHT = 2 / 3  # adjacent differences share a period, so each has this much of an observation's information


@dataclass(frozen=True)
class Overdispersion:
    """The evidence on one series' dispersion, from the differences between consecutive periods.

    Attributes:
        log_prior: (dispersions,) the prior.
        log_likelihoods: (periods + 1, dispersions). Row `i` is for the difference between periods `i - 1` and `i`; the
            first and last rows are zero.
    """

    log_prior: np.ndarray
    log_likelihoods: np.ndarray

    @classmethod
    def from_counts(cls, counts: np.ndarray, totals: np.ndarray) -> list[Self]:
        """Return an instance for each series of the (series, periods) `counts`, out of the (periods,) `totals`."""
        log_likelihoods = [_compute_log_likelihoods(series, totals) for series in counts]
        log_dispersions = np.log(_DISPERSIONS)
        log_base_prior = log_softmax(log_dispersions - 0.5 * (_DISPERSIONS / _PRIOR_SCALE) ** 2)
        log_priors = np.logaddexp(  # (common values, dispersions)
            log_softmax(-0.5 * ((log_dispersions - log_dispersions[:, None]) / _LOG_DISPERSION_SPREAD) ** 2, axis=1),
            log_base_prior + np.log(_ATYPICAL_SERIES_PROBABILITY),
        )
        log_evidence = sum(logsumexp(series.sum(0) + log_priors, axis=1) for series in log_likelihoods)
        log_prior = logsumexp(log_softmax(log_base_prior + log_evidence)[:, None] + log_priors, axis=0)
        return [cls(log_prior, series) for series in log_likelihoods]

    def compute_p_values(
        self, z_scores: np.ndarray, log_odds_ratios: np.ndarray, noise_factors: np.ndarray, edges: np.ndarray
    ) -> np.ndarray:
        """Return two-sided p-values for differences between two sets of periods.

        Args:
            z_scores: (tests,) the test statistics without overdispersion.
            log_odds_ratios: (tests,) the differences.
            noise_factors: (tests,) the variance that a dispersion of 1 adds to each difference.
            edges: (2, tests) the rows of `log_likelihoods` that contain the tested difference, which are left out.
        """
        log_likelihoods = self.log_likelihoods.sum(0) - self.log_likelihoods[edges].sum(0)  # (tests, dispersions)
        posterior = softmax(self.log_prior + log_likelihoods, axis=1)
        # The sampling variance is taken from the test statistic, which unlike Wald's stays accurate at zero counts.
        precisions = (z_scores / np.maximum(np.abs(log_odds_ratios), 1e-9)) ** 2
        inflation = 1 + (noise_factors * precisions)[:, None] * _DISPERSIONS**2
        return 2 * (posterior * ndtr(-np.abs(z_scores[:, None]) / np.sqrt(inflation))).sum(1)


def _compute_log_likelihoods(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    z_scores = compare_shares(counts[1:], totals[1:], counts[:-1], totals[:-1], correction=0)
    shares = (counts[1:] + counts[:-1]) / (totals[1:] + totals[:-1])
    precisions = shares * (1 - shares) / (1 / totals[1:] + 1 / totals[:-1])  # of the difference in log odds
    variances = 1 + 2 * precisions[:, None] * np.append(_DISPERSIONS, _OUTLIER_DISPERSION) ** 2
    log_densities = -0.5 * (z_scores[:, None] ** 2 / variances + np.log(variances))  # (periods - 1, dispersions + 1)
    mixture = np.logaddexp(log_densities[:, :-1], log_densities[:, -1:] + np.log(_OUTLIER_PROBABILITY))
    is_spike = _find_obvious_spikes(counts, totals)
    return np.pad(_DIFFERENCE_WEIGHT * mixture * ~(is_spike[1:] | is_spike[:-1])[:, None], ((1, 1), (0, 0)))


def _find_obvious_spikes(counts: np.ndarray, totals: np.ndarray) -> np.ndarray:
    if len(counts) <= _MEDIAN_WIDTH:
        return np.zeros(len(counts), bool)
    log_odds = compute_log_odds(counts, totals)
    levels = median_filter(log_odds, _MEDIAN_WIDTH, mode="mirror")
    deviation = np.median(np.abs(np.diff(log_odds))) / _MEDIAN_ABSOLUTE_DIFFERENCE
    z_scores = compare_shares(counts, totals, expit(levels) * totals.sum(), totals.sum())
    return (log_odds - levels > _MIN_SPIKE_DEVIATIONS * deviation) & (z_scores > _MIN_SPIKE_DEVIATIONS)
