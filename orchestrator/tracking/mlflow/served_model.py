"""The pyfunc. MLflow copies this file into each registered model and runs it there."""

from pathlib import Path

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from trainables.errors import InputError
from trainables.inference.loading import load_summarizer
from trainables.inference.summary import Summary


class ServedModel(PythonModel):
    def load_context(self, context: PythonModelContext) -> None:
        """All that is slow the first time happens here, before the server takes a request."""
        self._model = load_summarizer(Path(context.artifacts["model"])).warm_up()
        # pandas imports parts of itself when it first reads a request or writes an answer.
        self.predict(context, pd.DataFrame({"text": ["The river rose. Two roads are closed."]})).to_dict()

    def predict(
        self, context: PythonModelContext, model_input: pd.DataFrame, params: dict[str, int] | None = None
    ) -> pd.DataFrame:
        try:
            summaries = self._summarize(_texts(model_input), params or {})
        except InputError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from error
        rows = [(summary.sentences, summary.indices, summary.route) for summary in summaries]
        return pd.DataFrame(rows, columns=["summary", "indices", "route"], dtype=object)

    def _summarize(self, texts: list[str], params: dict[str, int]) -> list[Summary]:
        sentences, words, reach = (_amount(params, name) for name in ("sentences", "words", "max_sentences"))
        return self._model.summarize_many(texts, sentences, words=words, max_sentences=reach)


def _amount(params: dict[str, int], name: str) -> int | None:
    amount = int(params.get(name) or 0)
    if amount < 0:
        raise InputError(f"`{name}` must be positive, or 0 to leave it to the model, but got {amount}.")
    return amount or None


def _texts(model_input: pd.DataFrame) -> list[str]:
    texts = list(model_input["text"])
    if len(texts) == 1 and isinstance(texts[0], list):  # MLflow makes one row of {"text": [a, b]} in Python
        texts = texts[0]
    for row, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            raise InputError(f"`text` must hold an article, but row {row} holds {text!r}.")
    return texts


class FolderModel:
    """The same for a model's own folder, whose `MLmodel` leaves the code to the installed leadsum."""

    def __init__(self, folder: str) -> None:
        self._context, self._served = PythonModelContext({"model": folder}, {}), ServedModel()
        self._served.load_context(self._context)

    def predict(self, model_input: pd.DataFrame, params: dict[str, int] | None = None) -> pd.DataFrame:
        return self._served.predict(self._context, model_input, params)


set_model(ServedModel())
