import numpy as np

def improve(
    reads: np.ndarray,
    logs: np.ndarray,
    reference: np.ndarray,
    mean: np.ndarray,
    precision: np.ndarray,
    weight: np.ndarray,
    bend: np.ndarray,
) -> np.ndarray: ...
