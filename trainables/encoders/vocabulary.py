"""The commonest stems of the training documents, and their inverse document frequencies."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from trainables.context import Context
from trainables.corpus.store import Split

_DOCUMENTS = 50_000  # enough to rank the stems that get an embedding
_MIN_DOCUMENTS = 2
_FILE = "vocabulary.safetensors"


class Vocabulary:
    def __init__(self, context: Context) -> None:
        stored = safetensors.numpy.load_file(context.asset("vocabulary", 1, _count_stems) / _FILE)
        self.stems, self._rank, self._idf = stored["stems"], stored["rank"], stored["idf"]

    def size(self, limit: int) -> int:
        """Rows that an embedding of at most `limit` stems needs. Row 0 stands for all others."""
        return min(limit, len(self.stems)) + 1

    def look_up(self, stems: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Each stem's embedding row, and its idf on a scale of 0 to 1."""
        at = np.searchsorted(self.stems, stems).clip(max=len(self.stems) - 1)
        known, rank = self.stems[at] == stems, self._rank[at]
        return np.where(known & (rank < limit), rank + 1, 0), np.where(known, self._idf[at], np.float32(1))


def _count_stems(train: Split, folder: Path) -> None:
    sample = train.sample(_DOCUMENTS)
    examples = (sample[i] for i in range(len(sample)))
    in_texts = np.concatenate([example.stems[: example.words.max() + 1] for example in examples])
    stems, frequency = np.unique(in_texts, return_counts=True)
    common = frequency >= min(_MIN_DOCUMENTS, frequency.max())
    stems, frequency = stems[common], frequency[common]
    idf = np.log((len(sample) + 1) / frequency) / np.log(len(sample) + 1)
    rank = np.argsort(np.argsort(-frequency, kind="stable"))
    safetensors.numpy.save_file({"stems": stems, "rank": rank, "idf": idf.astype(np.float32)}, folder / _FILE)
