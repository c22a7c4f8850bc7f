"""The documents that the audit draws on: those of training, and those that must be read past the limit."""

from collections.abc import Sequence

from trainables.corpus.analysis import analyse
from trainables.corpus.example import Example
from trainables.corpus.store import Corpus, Split
from trainables.errors import InputError
from trainables.length import WHOLE_DOCUMENT


class Uncut(Sequence[Example]):
    """The documents of a split, up to `sentences` of each. One that the corpus cut shorter is read again."""

    def __init__(self, corpus: Corpus, split: Split, sentences: int = WHOLE_DOCUMENT) -> None:
        self._corpus, self._split, self._sentences = corpus, split, sentences

    def __len__(self) -> int:
        return len(self._split)

    def __getitem__(self, index: int) -> Example:  # type: ignore[override]
        example = self._split[index]
        at_limit = len(example) == self._corpus.max_sentences < self._sentences
        if at_limit and len(example.document().sentences) > len(example):
            return analyse(example.document(), self._corpus.tokenizer, self._sentences)
        return example


def training_documents(corpus: Corpus) -> Split | None:
    """What a study would train on. None if there is no such split, or it would be drawn from a test split."""
    if list(corpus.parts) == ["test"]:
        return None
    try:
        return corpus.split("train")
    except InputError:
        return None
