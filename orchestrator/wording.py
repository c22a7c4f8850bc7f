"""Values as text for people, alike in the terminal, MLflow and the report: short, and free of secrets."""

import os
import re
from collections.abc import Mapping

_URL_CREDENTIALS = re.compile(r"(?<=://)(?:[^\s/:@]*:\S*|[^\s/]*)@")
_QUERY_SECRET = re.compile(r"([?&;][\w-]*(?:password|pwd|token|secret|signature)=)[^\s&;]+", re.IGNORECASE)
_SECRET_VARIABLES = (
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "HF_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "OPENAI_API_KEY",
    "RAY_AUTH_TOKEN",
)
_SHORTEST_SECRET = 8  # a placeholder such as "test" would otherwise be cut out of ordinary words


def duration(seconds: float) -> str:
    """Such as "45 s", "12 min" or "3.5 h"."""
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def score_text(score: float) -> str:
    """Such as "41.27", or "0.8731" for a plug-in's metric that runs from 0 to 1."""
    return f"{score:.4f}" if 0 < abs(score) < 1 else f"{score:.2f}"


def shown(params: Mapping[str, object]) -> str:
    """Such as "lr=0.00312 encoder=light"."""
    return " ".join(f"{n}={v:.3g}" if isinstance(v, float) else f"{n}={v}" for n, v in params.items())


def teacher_cost(documents: int, input_tokens: int, most_output_tokens: int) -> str:
    return (
        f"References for the teacher to write: {documents:,}, which take about {input_tokens:,} tokens in "
        f"and at most {most_output_tokens:,} out."
    )


def redact(text: str) -> str:
    """`text` without the passwords of its URLs, and without the keys that the environment holds."""
    for name in _SECRET_VARIABLES:
        if len(secret := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return _QUERY_SECRET.sub(r"\1***", _URL_CREDENTIALS.sub("***@", text))
