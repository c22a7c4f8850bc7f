"""Keeps passwords and keys out of logs, parameters and tags."""

import os
import re

_URL_CREDENTIALS = re.compile(r"(?<=://)(?:[^\s/:@]*:\S*|[^\s/]*)@")
_QUERY_SECRET = re.compile(r"([?&;][\w-]*(?:password|pwd|token|secret|signature)=)[^\s&;]+", re.IGNORECASE)
_SECRET_VARIABLES = (
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "HF_TOKEN",
    "MLFLOW_TRACKING_PASSWORD",
    "MLFLOW_TRACKING_TOKEN",
    "RAY_AUTH_TOKEN",
)
_SHORTEST_SECRET = 8  # a placeholder such as "test" would otherwise be cut out of ordinary words


def redact(text: str) -> str:
    for name in _SECRET_VARIABLES:
        if len(secret := os.environ.get(name, "")) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return _QUERY_SECRET.sub(r"\1***", _URL_CREDENTIALS.sub("***@", text))
