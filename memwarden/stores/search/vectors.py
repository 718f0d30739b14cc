"""Vector arithmetic. Only a vector's direction matters, so it is stored as int8 with no scale."""

import numpy as np
from numpy.typing import ArrayLike


def cosine(a: ArrayLike, b: ArrayLike) -> float:
    """Return the cosine of two vectors, or 0 if either is zero."""
    x = np.asarray(a, np.float64).ravel()
    y = np.asarray(b, np.float64).ravel()
    norms = np.linalg.norm(x) * np.linalg.norm(y)
    if not norms:
        return 0.0
    return float(np.clip(x @ y / norms, -1, 1))


def quantise(vectors: np.ndarray) -> np.ndarray:
    """Return each row as int8, scaled so that its largest entry is 127 or -127."""
    if vectors.dtype == np.int8:
        return np.ascontiguousarray(vectors)
    peaks = np.abs(vectors).max(axis=-1, keepdims=True)
    divisors = np.where(peaks > 0, peaks, 1)
    scaled: np.ndarray = np.rint(vectors / divisors * 127)
    return scaled.astype(np.int8)
