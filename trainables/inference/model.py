"""Using a saved model. Needs no Ray, and for `lead` neither torch nor Numba."""

from __future__ import annotations

import itertools
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from trainables.classifiers.routing import to_lead
from trainables.corpus.document import Document
from trainables.errors import InputError
from trainables.model_folder import describe_model, read_model_description
from trainables.rouge.subsets import random_subsets

if TYPE_CHECKING:
    from trainables.corpus.example import Example


@dataclass(frozen=True)
class Summary:
    indices: list[int]  # from 0, ascending
    sentences: list[str] = field(default_factory=list)  # verbatim
    id: str = "0"
    route: str | None = None  # of LeadClassifySum: lead, late or base
    probability: float | None = None  # its classifier's, that the lead will do
    scores: list[float] | None = None  # the model's affinity for each sentence that it read
    article: Sequence[str] = field(default=(), repr=False, compare=False)  # every sentence

    def record(self, explain: bool = False) -> dict[str, Any]:
        """A line of `summarize --json`."""
        optional = {"route": self.route} | (
            {"probability": self.probability, "scores": self.scores} if explain else {}
        )
        record = {"id": self.id, "indices": self.indices, "summary": self.sentences}
        return record | {name: value for name, value in optional.items() if value is not None}


Chooser = Callable[[Sequence["Example"], int], list[Summary]]


@dataclass(frozen=True)
class Model:
    """A summariser, ready to use."""

    choose: Chooser
    sentences: int = 3
    max_sentences: int = 100
    tokenizer: str = "auto"  # for the lead, which reads any language
    respell: Callable[[str], str] = str  # what the model is shown of a sentence

    def summarize(self, text: str | Sequence[str], sentences: int | None = None) -> Summary:
        """Summarise raw text, or a list of sentences."""
        from trainables.corpus.sentences import split_sentences

        document = Document("0", split_sentences(text) if isinstance(text, str) else text)
        return next(self.summarize_all([document], sentences))

    def summarize_all(
        self, documents: Iterable[Document], sentences: int | None = None, batch_size: int = 32
    ) -> Iterator[Summary]:
        """A summary for each document, in order and a batch at a time. One with no text gets an empty one."""
        k = self.sentences if sentences is None else sentences
        if k < 1:
            raise InputError(f"A summary needs at least 1 sentence, not {k}.")
        documents = iter(documents)
        while batch := list(itertools.islice(documents, batch_size)):
            chosen = iter(self._choose([document for document in batch if document.sentences], k))
            for document in batch:
                summary = next(chosen) if document.sentences else Summary([])
                picked = [document.sentences[i] for i in summary.indices]
                yield replace(summary, id=document.id, sentences=picked, article=document.sentences)

    def _choose(self, documents: list[Document], k: int) -> list[Summary]:
        if self.choose is lead or not documents:
            return lead([document.sentences for document in documents], k)
        return self.choose([self._read(document, k) for document in documents], k)

    def _read(self, document: Document, k: int) -> Example:
        from trainables.corpus.analysis import analyse

        tokenizer = "unicode" if self.tokenizer == "auto" else self.tokenizer
        shown = list(map(self.respell, document.sentences[: max(self.max_sentences, k)]))
        return analyse(Document(document.id, shown), tokenizer)


def load_summarizer(folder: Path) -> Model:
    stored = read_model_description(folder)
    model = Model(_chooser(folder), stored["sentences"], stored["max_sentences"], stored["tokenizer"])
    if stored["model"] in ("lead", "random"):
        return model
    from trainables.inference.brackets import bracket_spelling

    trained = folder / "late" if stored["model"] == "lead_classify_sum" else folder
    return replace(model, respell=bracket_spelling(trained / "assets", model.tokenizer))


def save_lead(folder: Path, sentences: int = 3) -> None:
    describe_model(folder, "lead", sentences, 100, "auto")


def lead(examples: Sequence[Sized], k: int) -> list[Summary]:
    return [Summary(list(range(min(k, len(example))))) for example in examples]


def random_pick(example: Example, k: int, seed: int) -> np.ndarray:
    """Seeded by the text, so that a document gets the same pick in any file."""
    rng = np.random.default_rng([seed, zlib.crc32(example.words.data)])
    return random_subsets(len(example), k, 1, rng)[0]


def _chooser(folder: Path) -> Chooser:
    stored = read_model_description(folder)
    match stored["model"]:
        case "lead":
            return lead
        case "random":
            return lambda examples, k: [Summary(random_pick(e, k, stored["seed"]).tolist()) for e in examples]
        case "lead_classify_sum":
            return _lead_classify_sum(
                _load(folder / "classifier"), _chooser(folder / "late"), stored["cutoff"]
            )
    model = _load(folder)
    if not hasattr(model, "pick"):
        raise InputError(f"{folder} holds a classifier. Name the model folder that it lies in.")
    return lambda examples, k: [
        Summary(p.indices.tolist(), scores=p.affinity.tolist()) for p in model.pick(examples, k)
    ]


def _lead_classify_sum(classifier: Any, late: Chooser, cutoff: float) -> Chooser:
    """The thesis's assembly (§4.2.3): the lead where the classifier trusts it, else the late specialist."""

    def choose(examples: Sequence[Example], k: int) -> list[Summary]:
        probability = classifier.logits(examples).sigmoid().cpu().numpy()
        routes = np.where(to_lead(probability, cutoff), "lead", "late").tolist()
        others = [example for example, route in zip(examples, routes, strict=True) if route == "late"]
        specialist = iter(late(others, k) if others else ())
        return [
            replace(next(specialist) if route == "late" else first, route=route, probability=float(p))
            for first, route, p in zip(lead(examples, k), routes, probability, strict=True)
        ]

    return choose


def _load(folder: Path) -> Any:
    import torch

    from trainables.saved import load_trainable

    return load_trainable(folder).requires_grad_(False).to("cuda" if torch.cuda.is_available() else "cpu")
