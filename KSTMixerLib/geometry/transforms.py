"""4 x 4 transforms applied to points and directions."""

from collections.abc import Sequence

import numpy as np

from KSTMixerLib.base.arrays import Floats
from KSTMixerLib.base.errors import KSTMixerError

LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""Also converts RAS to LPS. ITK's and Slicer's files are in LPS."""
LPS_SIGNS = LPS_TO_RAS.diagonal()[:3]
"""The diagonal of `LPS_TO_RAS`, as a factor for points (..., 3)."""
RIGID_TOLERANCE = 0.03
"""The maximum of |R.T @ R - I|: 1.5% of scale. It accepts a rotation rounded to two decimals."""


def transform_points(a_to_b: Floats, points: Floats) -> Floats:
    """Return `points` (..., 3), given in coordinate system A, in coordinate system B."""
    return points @ a_to_b[:3, :3].T + a_to_b[:3, 3]


def make_rigid_transform(rotation: Floats, translation: Floats) -> Floats:
    """Return transforms (..., 4, 4) from `rotation` (..., 3, 3) and `translation` (..., 3)."""
    matrix = np.zeros((*np.shape(translation)[:-1], 4, 4))
    matrix[..., :3, :3] = rotation
    matrix[..., :3, 3] = translation
    matrix[..., 3, 3] = 1.0
    return matrix


def invert_rigid_transform(a_to_b: Floats) -> Floats:
    """Return the inverses of rigid transforms (..., 4, 4). NaN propagates."""
    rotation = np.swapaxes(a_to_b[..., :3, :3], -1, -2)
    return make_rigid_transform(rotation, -(rotation @ a_to_b[..., :3, 3:])[..., 0])


def find_rigidity_error(axes: Sequence[float]) -> str:
    """Return "scales or shears" or "mirrors", or "" if the 3 x 3 matrix `axes` is a rotation.

    `axes` holds its nine finite elements by column. Scalar arithmetic is faster than NumPy here.
    """
    xr, xa, xs, yr, ya, ys, zr, za, zs = axes
    errors = (
        xr * xr + xa * xa + xs * xs - 1.0,
        yr * yr + ya * ya + ys * ys - 1.0,
        zr * zr + za * za + zs * zs - 1.0,
        xr * yr + xa * ya + xs * ys,
        xr * zr + xa * za + xs * zs,
        yr * zr + ya * za + ys * zs,
    )
    if max(map(abs, errors)) > RIGID_TOLERANCE:
        return "scales or shears"
    determinant = (xa * ys - xs * ya) * zr + (xs * yr - xr * ys) * za + (xr * ya - xa * yr) * zs
    return "mirrors" if determinant < 0 else ""


def require_rigid_transform(matrix: Floats, name: str) -> None:
    """Raise KSTMixerError, with `name` as its subject, unless the 4 x 4 `matrix` is rigid."""
    if not np.isfinite(matrix).all():
        raise KSTMixerError(f"{name} holds values that are not numbers. Register again.")
    if error := find_rigidity_error(matrix[:3, :3].T.ravel().tolist()):
        raise KSTMixerError(f"{name} {error}. Choose a rigid registration.")


def compute_norms(vectors: Floats) -> Floats:
    """Return Euclidean norms along the last axis, faster than `linalg.norm` on small arrays."""
    return np.sqrt(np.vecdot(vectors, vectors))


def compute_squared_distances(first: Floats, second: Floats) -> Floats:
    """Return the squared distances (..., P, Q) between points (..., P, D) and (..., Q, D)."""
    squares = np.vecdot(first, first)[..., None] + np.vecdot(second, second)[..., None, :]
    squares -= 2 * first @ second.swapaxes(-1, -2)
    return np.maximum(squares, 0.0)


def normalize_vectors(vectors: Floats) -> Floats:
    """Return `vectors` (..., 3) scaled to unit length. A zero vector stays zero."""
    return vectors / np.maximum(compute_norms(vectors), 1e-12)[..., None]


def compute_perpendicular(directions: Floats) -> Floats:
    """Return an arbitrary unit vector perpendicular to each of `directions` (..., 3)."""
    least_aligned_axis = np.eye(3)[np.argmin(np.abs(directions), axis=-1)]
    return normalize_vectors(np.cross(least_aligned_axis, directions))


def make_poses(positions: Floats, directions: Floats) -> Floats:
    """Return poses (..., 4, 4) with local +Z along `directions` and any roll. NaN propagates."""
    z = normalize_vectors(directions)
    x = compute_perpendicular(z)
    poses = make_rigid_transform(np.stack([x, np.cross(z, x), z], axis=-1), positions)
    poses[np.isnan(positions).any(axis=-1)] = np.nan
    return poses
