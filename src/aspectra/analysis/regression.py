"""Linear regression with missing features, by full-information maximum likelihood.

Filling a missing feature with a constant, even with an indicator term, moves its effect onto the features that
correlate with it. Here the features and the target are modelled as jointly normal, and their moments are estimated by
EM (Little and Rubin 2002, chapter 11). Without missing values, the result is ordinary least squares.
"""

from dataclasses import dataclass

import numpy as np

_MAX_ITERATIONS = 500
_TOLERANCE = 1e-6  # on the change in the moments of the standardized variables
_MAX_PATTERNS = 2048  # of missing values. Beyond it, which takes 12 features, the fit uses a random sample of rows.
_MIN_PRIOR_COUNT = 1e-6


@dataclass(frozen=True)
class _Patterns:
    """Rows grouped by which variables they have. The last pattern is the prior, which has no rows."""

    rows: list[np.ndarray]  # for each pattern, (rows, variables), with 0 for a missing value
    masks: np.ndarray  # (patterns, variables, variables) True where both variables are observed
    counts: np.ndarray  # (patterns, 1, 1)
    scatters: np.ndarray  # (patterns, variables, variables) the sum of the rows' outer products

    def compute_precisions(self, moments: np.ndarray) -> np.ndarray:
        """Return, for each pattern, the inverse of the observed block of `moments`, padded with zeros."""
        return np.linalg.inv(np.where(self.masks, moments, np.eye(len(moments)))) * self.masks


def fit_regression(features: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Regress `targets` on `features` and an intercept, assuming that features are missing at random.

    Args:
        features: (rows, features), with NaN for a missing value. No column may be constant.
        targets: (rows,) without missing values, and not constant.

    Returns:
        The (features,) slopes, and their standard errors, which are robust to heteroscedasticity.
    """
    variables = np.column_stack([features, targets])
    deviations = np.nanstd(variables, axis=0)
    # A constant variable makes the mean a part of the second moments, so that they are the only parameter.
    standardized = np.column_stack([np.ones(len(targets)), (variables - np.nanmean(variables, axis=0)) / deviations])
    patterns = _group_patterns(standardized)
    moments = np.eye(standardized.shape[1])
    for _ in range(_MAX_ITERATIONS):
        precisions = patterns.compute_precisions(moments)
        gradient = (precisions @ patterns.scatters @ precisions - patterns.counts * precisions).sum(0)
        step = moments @ gradient @ moments / patterns.counts.sum()
        moments = moments + (step + step.T) / 2
        if np.abs(step).max() < _TOLERANCE:
            break
    coefficients = np.linalg.solve(moments[:-1, :-1], moments[:-1, -1])
    standard_errors = np.sqrt(_compute_variances(patterns, moments, coefficients))
    unit_ratios = deviations[-1] / deviations[:-1]
    return coefficients[1:] * unit_ratios, standard_errors[1:] * unit_ratios


def _group_patterns(variables: np.ndarray) -> _Patterns:
    variables = np.random.default_rng(0).permutation(variables)
    _, first_rows, labels = np.unique(np.isfinite(variables), axis=0, return_index=True, return_inverse=True)
    row_count = np.sort(first_rows)[_MAX_PATTERNS] if len(first_rows) > _MAX_PATTERNS else len(variables)
    order = np.argsort(labels[:row_count], kind="stable")
    groups = np.split(variables[order], np.flatnonzero(np.diff(labels[order])) + 1)
    is_observed = np.array([np.isfinite(group[0]) for group in groups] + [np.ones(variables.shape[1], bool)])
    rows = [np.nan_to_num(group) for group in groups]
    # A ridge prior (Schafer 1997, section 5.2) keeps the likelihood bounded where few rows have the same variables.
    prior_count = _MIN_PRIOR_COUNT + np.isnan(variables).sum(1).mean()
    return _Patterns(
        rows=rows,
        masks=is_observed[:, :, None] & is_observed[:, None, :],
        counts=np.array([*map(len, rows), prior_count])[:, None, None],
        scatters=np.array([group.T @ group for group in rows] + [prior_count * np.eye(variables.shape[1])]),
    )


def _compute_variances(patterns: _Patterns, moments: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """Return the variance of each coefficient, by the delta method.

    It is the larger of the sandwich estimate and the inverse of the observed information. The sandwich alone would be
    zero for a coefficient that the data do not identify, as when two features are never observed together.
    """
    size = len(moments)
    precisions = patterns.compute_precisions(moments)
    weights = precisions @ patterns.scatters @ precisions - patterns.counts * precisions / 2
    information = np.einsum("pbc,pda->abcd", precisions, weights, optimize=True).reshape(size**2, size**2)
    # The duplication matrix maps the free entries of a symmetric matrix to all its entries.
    duplication = np.zeros((size, size, size * (size + 1) // 2))
    upper = np.triu_indices(size)
    duplication[*upper, np.arange(len(upper[0]))] = duplication[*upper[::-1], np.arange(len(upper[0]))] = 1
    jacobian = np.linalg.solve(moments[:-1, :-1], np.append(-coefficients, 1) @ duplication[:-1])
    flat_duplication = duplication.reshape(size**2, -1)
    directions = np.linalg.lstsq(flat_duplication.T @ information @ flat_duplication, jacobian.T, rcond=None)[0]
    model_variances = np.abs((jacobian.T * directions).sum(0))

    forms = (duplication @ directions).transpose(2, 0, 1)  # (coefficients, variables, variables)
    sandwich_variances = np.zeros(len(coefficients))
    for rows, precision in zip(patterns.rows, precisions, strict=False):
        scores = rows @ precision
        for index, form in enumerate(forms):
            sandwich_variances[index] += ((((scores @ form) * scores).sum(1) - (form * precision).sum()) ** 2).sum() / 4
    row_count = sum(map(len, patterns.rows))
    return np.maximum(model_variances, sandwich_variances) * row_count / max(row_count - len(coefficients), 1)
