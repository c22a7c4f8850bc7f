"""The pyfunc. MLflow copies this file into each registered model and runs it there."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel

from trainables.errors import InputError


class Summarizer(PythonModel):
    def load_context(self, context: Any) -> None:
        from trainables.summarizing import load_summarizer

        self._summarizer = load_summarizer(Path(context.artifacts["model"]))

    def predict(
        self, context: Any, model_input: pd.DataFrame, params: dict[str, Any] | None = None
    ) -> pd.DataFrame:
        try:
            sentences = _length(params or {})
            summaries = [self._summarizer.summarize(text, sentences) for text in _texts(model_input)]
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        rows = [(summary.sentences, summary.indices, summary.route) for summary in summaries]
        return pd.DataFrame(rows, columns=["summary", "indices", "route"], dtype=object)


def _length(params: dict[str, Any]) -> int | None:
    sentences = int(params.get("sentences") or 0)
    if sentences < 0:
        raise InputError(
            f"`sentences` must be positive, or 0 for the model's own length, but got {sentences}."
        )
    return sentences or None


def _texts(model_input: pd.DataFrame) -> list[str]:
    texts = list(model_input["text"])
    for row, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"`text` must hold an article, but row {row} holds {text!r}.")
    return texts


set_model(Summarizer())
