"""The pyfunc. MLflow copies this file into each registered model and runs it there.

A client sends a file as its content, in a data URL. Nothing that it sends is taken for a path or fetched.
"""

import base64
import re
from pathlib import Path

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc import PythonModel, PythonModelContext

from trainables.corpus.document import Document
from trainables.errors import InputError
from trainables.inference.loading import load_summarizer
from trainables.inference.summary import Summary
from trainables.text.files import read_file
from trainables.text.sentences import split_sentences

_DATA_URL = re.compile(r"data:([\w.+/-]*+)(?:;charset=([\w-]++))?(?:;[\w-]++=[^;,]*+)*+;base64,")
_SUFFIXES = {
    "text/html": ".html",
    "text/markdown": ".md",
    "message/rfc822": ".eml",
}  # others show in the bytes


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
        answer = pd.DataFrame(rows, columns=["summary", "indices", "route"], dtype=object)
        for name in ("pages", "times"):
            places = [getattr(summary, name) for summary in summaries]
            if any(place is not None for place in places):
                answer[name] = pd.Series(places, dtype=object)
        return answer

    def _summarize(self, texts: list[str], params: dict[str, int]) -> list[Summary]:
        sentences, words, read = (_amount(params, name) for name in ("sentences", "words", "max_sentences"))
        documents = (_document(str(row), text) for row, text in enumerate(texts))
        return list(self._model.summarize_all(documents, sentences, words=words, max_sentences=read))


def _document(row: str, text: str) -> Document:
    url = _DATA_URL.match(text)
    if not url:
        return Document(row, split_sentences(text))
    try:
        content = base64.b64decode("".join(text[url.end() :].split()), validate=True)
    except ValueError as error:
        raise InputError(f"The data URL in row {row} is not base64: {error}.") from error
    file = read_file(content, f"Row {row}{_SUFFIXES.get(url[1], '')}", encoding=url[2])
    return Document(row, file.sentences, pages=file.pages, times=file.times)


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
