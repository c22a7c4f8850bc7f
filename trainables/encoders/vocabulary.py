"""JOINED: The stems that a model may know, and their inverse document frequencies.

A model is shared more widely than its corpus, and a hash of a word is as good as the word to anyone with a
dictionary. So a model stores a word or a phrase only if `MIN_DOCUMENTS` training documents use it, each in a
sentence of its own: a copy, a quotation or a footer does not make its words common.

Pretrained word vectors: a GloVe text file, or the input embeddings of a Hugging Face encoder.
"""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import safetensors.numpy

from trainables.context import Context
from trainables.corpus.example import Example
from trainables.corpus.store import Split
from trainables.errors import InputError

MIN_DOCUMENTS = 5
_DOCUMENTS = 50_000  # enough to rank the stems that get an embedding
_FILE = "vocabulary.safetensors"


class Vocabulary:
    def __init__(self, context: Context) -> None:
        stored = safetensors.numpy.load_file(context.asset("vocabulary", 2, _count_stems) / _FILE)
        self.stems, self._rank, self._idf = stored["stems"], stored["rank"], stored["idf"]

    def size(self, limit: int) -> int:
        """Rows that an embedding of at most `limit` stems needs. Row 0 stands for all others."""
        return min(limit, len(self.stems)) + 1

    def look_up(self, stems: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
        """Each stem's embedding row, and its idf on a scale of 0 to 1."""
        at = np.searchsorted(self.stems, stems).clip(max=len(self.stems) - 1)
        known, rank = self.stems[at] == stems, self._rank[at]
        return np.where(known & (rank < limit), rank + 1, 0), np.where(known, self._idf[at], np.float32(1))


def new_sentences(documents: Split) -> Iterator[tuple[Example, np.ndarray]]:
    """Each document, with a mask of its sentences that do not repeat an earlier one of any document."""
    keys = [_sentence_keys(documents[index]) for index in range(len(documents))]
    ends = np.cumsum([len(own) for own in keys])
    is_new = np.zeros(ends[-1], bool)
    is_new[np.unique(np.concatenate(keys), return_index=True)[1]] = True
    for index, mask in enumerate(np.split(is_new, ends[:-1])):
        yield documents[index], mask


def common_keys(documents: Split, keys_of: Callable[[Example], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The sorted keys that a model may store, and the number of documents that use each.

    Args:
        documents: From the training set.
        keys_of: Gives a key for each word of a document, such as the hash of its stem.
    """
    found = [
        np.unique(keys_of(example)[np.repeat(is_new, np.diff(example.bounds))])
        for example, is_new in new_sentences(documents)
    ]
    keys, counts = np.unique(np.concatenate(found), return_counts=True)
    return keys[counts >= MIN_DOCUMENTS], counts[counts >= MIN_DOCUMENTS]


def _sentence_keys(example: Example) -> np.ndarray:
    squares = np.append(np.uint64(0), example.stems[example.words].astype(np.uint64) ** 2)
    return np.diff(squares.cumsum()[example.bounds])


def _count_stems(train: Split, folder: Path) -> None:
    sample = train.sample(_DOCUMENTS)
    stems, frequency = common_keys(sample, lambda example: example.stems[example.words])
    if not len(stems):  # a hash that stands for no word, so that there is something to search
        stems, frequency = np.zeros(1, np.uint32), np.ones(1)
    idf = np.log((len(sample) + 1) / frequency) / np.log(len(sample) + 1)
    rank = np.argsort(np.argsort(-frequency, kind="stable"))
    safetensors.numpy.save_file({"stems": stems, "rank": rank, "idf": idf.astype(np.float32)}, folder / _FILE)


def glove_width(path: Path) -> int:
    for _, vector in read_glove(path, lambda word: True):
        return len(vector)
    raise InputError(f"The GloVe file {path} has no vectors.")


def read_glove(path: Path, wanted: Callable[[str], bool]) -> Iterator[tuple[str, np.ndarray]]:
    """Lines of a word and its numbers. word2vec's header line, a count and a width, is passed over."""
    width = 0
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for number, line in enumerate(file, start=1):
            if not width and line.strip().count(" ") < 2:
                continue
            width = width or line.strip().count(" ")
            if wanted(line.partition(" ")[0]):
                word, *values = line.rstrip().rsplit(" ", width)
                if " " not in word:
                    yield word, _vector(values, width, f"{path}, line {number}")


def _vector(values: list[str], width: int, where: str) -> np.ndarray:
    try:
        return np.array(values, np.float32).reshape(width)
    except ValueError as error:
        raise InputError(f"{where}: expected a word and {width} numbers, as in a GloVe text file.") from error


def stem_vectors(
    name: str, tokenizer: str, width: int, revision: str | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The stems that are whole words of a Hugging Face encoder, and its vectors for them, reduced by PCA."""
    from trainables.encoders.pretrained import load_pretrained, load_tokenizer
    from trainables.rouge.tokenizers import get_tokenizer

    pieces = load_tokenizer(name, revision)[1].get_vocab()
    table = load_pretrained(name, revision).get_input_embeddings().weight.detach().numpy()
    rows: dict[int, int] = {}
    for piece, row in sorted(pieces.items(), key=lambda item: item[1]):  # the commonest form of a stem wins
        word = piece.lstrip("Ġ▁")
        if word.isalnum() and len(hashes := get_tokenizer(tokenizer).hashes(word)) == 1:
            rows.setdefault((int(hashes[0]) >> 32) & 0xFFFFFFFF, row)
    vectors = table[list(rows.values())]
    vectors = vectors - vectors.mean(axis=0)
    reduced = vectors @ np.linalg.eigh(vectors.T @ vectors)[1][:, ::-1][:, :width]
    return np.array(list(rows), np.uint32), reduced / reduced.std()
