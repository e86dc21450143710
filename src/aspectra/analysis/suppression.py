"""Cell suppression: choosing which group means to publish, so that no small group's ratings can be derived.

A reader knows the sum of all ratings and of each visible group, and hence every linear combination of those sums. The
visible groups are chosen so that no such combination depends on fewer than MIN_GROUP_SIZE ratings.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from aspectra.analysis.dataset import MIN_GROUP_SIZE

_MAX_EXPOSED_SIZE = MIN_GROUP_SIZE - 1
_TOLERANCE = 1e-6
_CHUNK_ENTRIES = 2_000_000  # of a dense intermediate matrix
_MAX_PROJECTION_ENTRIES = 20_000_000  # rows that would need more than this to be proved safe count as exposed


@dataclass(frozen=True)
class Grouping:
    """A partition of the reviews into segments or periods.

    Attributes:
        indices: (reviews,) each review's group, or -1 if it is in none.
        group_count: The number of groups.
    """

    indices: np.ndarray
    group_count: int


def select_visible_groups(values: np.ndarray, groupings: Sequence[Grouping]) -> list[np.ndarray]:
    """Choose the groups whose mean of `values` can be published together with the overall mean.

    Args:
        values: (reviews,) ratings, with NaN for a missing one. Only which of them are missing matters.
        groupings: All groupings of a report. Where two conflict, groups of the later one are suppressed.

    Returns:
        For each grouping, a (groups,) mask that is True where the mean is visible.
    """
    has_value = np.isfinite(values)
    masks = []
    published: list[sparse.csr_array] = []
    for grouping in groupings:
        indices = grouping.indices[has_value]
        counts = np.bincount(indices[indices >= 0], minlength=grouping.group_count)
        is_visible = counts >= MIN_GROUP_SIZE
        while is_visible.any():
            visible_groups = np.flatnonzero(is_visible)[np.argsort(counts[is_visible], kind="stable")]
            # The total less the visible groups gives the sum of all other rows, so those form one more group.
            remainder_label = len(visible_groups)
            label_by_group = np.full(grouping.group_count + 1, remainder_label)
            label_by_group[visible_groups] = np.arange(remainder_label)
            labels = label_by_group[indices]
            if 0 < (labels == remainder_label).sum() < MIN_GROUP_SIZE:
                is_visible[visible_groups[0]] = False
                continue
            indicators = _build_indicators(labels)
            exposed_rows = _find_exposed_rows([*published, indicators])
            if not len(exposed_rows):
                published.append(indicators)
                break
            in_remainder = labels[exposed_rows] == remainder_label
            is_visible[visible_groups[labels[exposed_rows[~in_remainder]]]] = False
            if in_remainder.all():
                closest_labels = _find_closest_groups(exposed_rows, published, indicators[:, :remainder_label])
                is_visible[visible_groups[closest_labels]] = False
        masks.append(is_visible)
    return masks


def _build_indicators(labels: np.ndarray) -> sparse.csr_array:
    """Return the (rows, groups) one-hot matrix of `labels`."""
    return sparse.csr_array((np.ones(len(labels)), (np.arange(len(labels)), labels)))


def _find_closest_groups(
    rows: np.ndarray, published: Sequence[sparse.csr_array], candidates: sparse.csr_array
) -> np.ndarray:
    """Return, for each of `rows`, the column of `candidates` that overlaps most with the row's `published` groups."""
    groups = sparse.hstack(published, format="csr")
    overlaps = (groups / groups.sum(0)).T @ (candidates / candidates.sum(0))  # (published groups, candidates)
    return (groups[rows] @ overlaps).argmax(axis=1)


def _find_exposed_rows(partitions: Sequence[sparse.csr_array]) -> np.ndarray:
    """Return row indices; none only if every combination of the groups' sums has at least MIN_GROUP_SIZE ratings.

    Let H be the projection onto the span of the groups' indicators, with diagonal (leverages) h. A combination f of
    indicators has f = Hf. If f has at most k non-zero entries, then at the row i that maximizes |f_i| sqrt(h_i), the k
    largest values of |H_ij| sqrt(h_i / h_j) sum to at least 1. Each of them is at most h_i, so only rows with a
    leverage of at least 1 / k need the test. The test is conservative: the exact problem is NP-hard.

    Args:
        partitions: A (rows, groups) one-hot matrix for each grouping. Every group has at least MIN_GROUP_SIZE rows.
    """
    if len(partitions) < 2:
        return np.empty(0, int)
    projection = _Projection(partitions)
    leverages = projection.compute_leverages()
    rows = np.flatnonzero(_MAX_EXPOSED_SIZE * leverages > 1 - _TOLERANCE)
    rows = rows[np.argsort(leverages[rows], kind="stable")]
    is_exposed = np.ones(len(rows), bool)
    for chunk in _split_range(min(len(rows), _MAX_PROJECTION_ENTRIES // len(leverages)), len(leverages)):
        weights = np.abs(projection.compute_rows(rows[chunk])) * np.sqrt(leverages[rows[chunk], None] / leverages)
        largest_weights = np.partition(weights, -_MAX_EXPOSED_SIZE)[:, -_MAX_EXPOSED_SIZE:]
        is_exposed[chunk] = largest_weights.sum(1) > 1 - _TOLERANCE
    return rows[is_exposed]


class _Projection:
    """The (rows, rows) orthogonal projection onto the columns of several one-hot matrices, in factored form.

    The partition with the most groups is eliminated by subtracting its group means (Frisch-Waugh-Lovell), so the dense
    factorization covers only the other partitions' groups.
    """

    def __init__(self, partitions: Sequence[sparse.csr_array]) -> None:
        *others, largest = sorted(partitions, key=lambda indicators: indicators.shape[1])
        self._labels, self._sizes = largest.indices, largest.sum(0)
        columns = sparse.hstack(others, format="csr")
        sums = largest.T @ columns
        means = sparse.csr_array(sums / self._sizes[:, None])  # (largest's groups, others' groups)
        # The columns are linearly dependent. Pivoted Cholesky factorization selects a basis.
        factor, pivots, rank, _ = lapack.dpstrf((columns.T @ columns - sums.T @ means).toarray(), tol=_TOLERANCE)
        rank = int((factor.diagonal()[:rank] ** 2 > _TOLERANCE).sum())  # LAPACK does not apply `tol` to the first pivot
        basis = pivots[:rank] - 1
        self._columns, self._means = columns[:, basis], means[:, basis]
        self._whitening = np.ascontiguousarray(solve_triangular(factor[:rank, :rank], np.eye(rank)))

    def compute_leverages(self) -> np.ndarray:
        """Return the diagonal."""
        chunks = _split_range(len(self._labels), len(self._whitening))
        squared_norms = [np.square(self._compute_coordinates(chunk)).sum(1) for chunk in chunks]
        return 1 / self._sizes[self._labels] + np.concatenate(squared_norms)

    def compute_rows(self, rows: np.ndarray) -> np.ndarray:
        """Return the projection's rows at the indices `rows`."""
        coefficients = self._whitening @ self._compute_coordinates(rows).T  # (basis, len(rows))
        residual_part = self._columns @ coefficients - (self._means @ coefficients)[self._labels]
        labels = self._labels[rows, None]
        return residual_part.T + (labels == self._labels) / self._sizes[labels]

    def _compute_coordinates(self, rows: np.ndarray) -> np.ndarray:
        """Return the given rows of an orthonormal basis of the centered columns."""
        labels, inverse = np.unique(self._labels[rows], return_inverse=True)
        return self._columns[rows] @ self._whitening - (self._means[labels] @ self._whitening)[inverse]


def _split_range(row_count: int, column_count: int) -> list[np.ndarray]:
    """Split the indices below `row_count` into chunks of about _CHUNK_ENTRIES matrix entries."""
    return np.array_split(np.arange(row_count), row_count * column_count // _CHUNK_ENTRIES + 1)
