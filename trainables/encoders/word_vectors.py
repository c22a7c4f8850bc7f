"""Pretrained word vectors: a GloVe text file, or the input embeddings of a Hugging Face encoder."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from trainables.errors import InputError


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
