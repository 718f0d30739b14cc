"""Vector arithmetic. Only a vector's direction matters, so it is stored as int8 without a scale."""

import numpy as np
from numpy.typing import ArrayLike


def cosine(a: ArrayLike, b: ArrayLike) -> float:
    """The cosine of two vectors, and 0 if either is zero."""
    x, y = np.asarray(a, np.float64).ravel(), np.asarray(b, np.float64).ravel()
    norms = np.linalg.norm(x) * np.linalg.norm(y)
    return float(np.clip(x @ y / norms, -1, 1)) if norms else 0.0


def quantise(vectors: np.ndarray) -> np.ndarray:
    """Each row as int8, stretched to fill the range."""
    if vectors.dtype == np.int8:
        return np.ascontiguousarray(vectors)
    peaks = np.abs(vectors).max(axis=-1, keepdims=True)
    stretched: np.ndarray = np.rint(vectors / np.where(peaks > 0, peaks, 1) * 127)
    return stretched.astype(np.int8)
