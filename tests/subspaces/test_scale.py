"""What depends on directions alone must not depend on the scale."""

import numpy as np
import pytest
from scipy import sparse

from ssccd_utils import subspaces

pytestmark = pytest.mark.filterwarnings("error")
SCALES = [np.float32(1e-30), np.float32(1e30), np.float64(1e-300), np.float64(1e300)]


@pytest.mark.parametrize("scale", [*SCALES, np.float32(2.0**-140)])
def test_angles_of_faint_and_huge_vectors(scale):
    vectors = np.array([[3, 4, 0], [3, 4, 0], [0, 0, 0], [512, 0, 1]], scale.dtype)
    vectors[1:] *= scale
    angles = subspaces.vector_angles(vectors, [np.eye(3)[:, :1]])[:, 0]
    np.testing.assert_allclose(angles, np.arctan([4 / 3, 4 / 3, np.nan, 1 / 512]), rtol=1e-5)


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("n", [6, 60])
def test_basis_of_faint_and_huge_vectors(scale, center, n):
    rng = np.random.default_rng(0)
    X = (rng.standard_normal((n, 2)) @ np.eye(8)[[1, 5]]).astype(scale.dtype)
    B = subspaces.fit_basis(X * scale, center)
    np.testing.assert_allclose(B @ B.T, np.diag([0, 1, 0, 0, 0, 1, 0, 0]), atol=1e-6)


@pytest.mark.parametrize("scale", SCALES)
def test_spans_of_faint_and_huge_columns(scale):
    plane, line = np.array([[1, 0], [0, scale], [0, 0]]), np.array([[1.0], [0], [1]]) * scale
    np.testing.assert_allclose(subspaces.principal_angles(plane, line), [np.pi / 4])
    split = subspaces.ObliqueSplit([plane, line])
    np.testing.assert_allclose(split.project([3, 1, 1], 0), [2, 1, 0], atol=1e-12)
    assert subspaces.merge_subspaces([plane, line, -line])[1] == [[0], [1, 2]]


@pytest.mark.parametrize("scale", [1e-310, 1e-200, 1e200, 4e307])
def test_graphs_with_faint_and_huge_weights(scale):
    Z = np.array([[0, 3, -4], [0, 0, 1], [0, 0, 0]]) * np.array([[scale], [1], [1]])
    expected = [[0, 0.6, 0.8], [0.6, 0, 1], [0.8, 1, 0]]
    np.testing.assert_allclose(subspaces.affinity(Z).toarray(), expected)
    W = sparse.block_diag([sparse.coo_matrix(1 - np.eye(n)) for n in (6, 3)]) * scale
    np.testing.assert_allclose(subspaces.laplacian_spectrum(W, 3)[0], [0, 0, 1.2], atol=1e-12)
    assert subspaces.spectral_clustering(W, 2, 0).tolist() == [0] * 6 + [1] * 3
