"""Running a model over a split, which the workers share between them."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from trainables.base import Trainable
from trainables.batching import batches_by_words, document_size
from trainables.classifiers.base import Classifier
from trainables.corpus.example import Example
from trainables.corpus.split import Split
from trainables.errors import RunError
from trainables.rouge.scorer import summary_counts
from trainables.rouge.scores import padded
from trainables.summarizers.base import Summarizer
from trainables.training.outputs import Outputs
from trainables.training.workers import Workers

POSITIONS = 100  # the first sentences of a document, whose affinities are kept
Row = dict[str, np.ndarray]  # one document's outputs, by name


def predict(model: Trainable, split: Split, workers: Workers, batch_size: int = 32) -> Outputs:
    """The model's outputs on every document, on every worker.

    Args:
        model: A summariser or a classifier.
        split: The documents.
        workers: All of them must call this.
        batch_size: The most documents in a batch. Long ones get smaller batches.
    """
    model.eval()
    if isinstance(model, Classifier):
        return map_documents(lambda examples: _classify(model, examples), split, workers, batch_size)
    assert isinstance(model, Summarizer)
    return map_documents(lambda examples: _summarize(model, examples), split, workers, batch_size)


@torch.no_grad()
def map_documents(
    function: Callable[[Sequence[Example]], list[Row]], split: Split, workers: Workers, batch_size: int
) -> Outputs:
    """Apply `function` to batches of documents. Each is seen by one worker, and the rows keep their order."""
    batches = _batches(split, batch_size)
    dealt = [batches[rank :: workers.count] for rank in range(workers.count)]
    rows = [row for batch in dealt[workers.rank] for row in function([split[index] for index in batch])]
    own = {name: _stack([row[name] for row in rows]) for name in (rows[0] if rows else ())}
    shares = [share for share in workers.gather_arrays(own) if share]
    order = np.argsort([index for share in dealt for batch in share for index in batch])
    arrays = {name: _stack([row for share in shares for row in share[name]])[order] for name in shares[0]}
    return Outputs(arrays, split.objective)


def _batches(split: Split, most: int) -> list[list[int]]:
    """Documents of similar length share a batch."""
    words, sentences = split.word_counts, split.sentence_counts
    order = np.argsort(sentences, kind="stable").tolist()
    return list(batches_by_words(order, lambda index: document_size(words[index], sentences[index]), most))


def _stack(rows: list[np.ndarray]) -> np.ndarray:
    """Stack rows, padding the shorter ones: picks differ in number where the model chooses the length."""
    longest = max(row.size for row in rows)
    return np.stack([row if row.size == longest else padded(row, longest) for row in rows])


def _classify(model: Classifier, examples: Sequence[Example]) -> list[Row]:
    return [{"probability": p} for p in _finite(model.logits(examples).sigmoid().cpu().numpy())]


def _summarize(model: Summarizer, examples: Sequence[Example]) -> list[Row]:
    rows = []
    for example, pick in zip(examples, model.summarize(examples, model.context.length), strict=True):
        affinity = np.full(POSITIONS, np.nan, np.float16)
        affinity[: len(pick.affinity)] = _finite(pick.affinity)[:POSITIONS]
        picks = padded(pick.indices, max(model.context.sentences, len(pick.indices)))
        rows.append({"picks": picks, "counts": summary_counts(example, pick.indices), "affinity": affinity})
    return rows


def _finite(values: np.ndarray) -> np.ndarray:
    if np.isnan(values).any():
        raise RunError("The model's output is NaN. Lower its lr.")
    return values
