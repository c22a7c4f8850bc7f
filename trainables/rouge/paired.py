"""Whether one system's lead over another is more than chance. The report's intervals are another matter."""

import numpy as np

_STANDARD_ERRORS = 2.0


def is_clear_gain(differences: np.ndarray) -> bool:
    """Whether the mean of these differences, one a document, lies two standard errors above 0."""
    if len(differences) < 2:
        return False
    error = differences.std(ddof=1) / np.sqrt(len(differences))
    return bool(differences.mean() > _STANDARD_ERRORS * error + 1e-9)
