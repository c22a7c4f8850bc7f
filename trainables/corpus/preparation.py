"""The settings with which a corpus is prepared, and how those that are `auto` are chosen from its text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from trainables.corpus.document import Document
from trainables.corpus.example import Example
from trainables.corpus.split import Split, sample_indices
from trainables.corpus.store import Corpus
from trainables.errors import InputError, unknown
from trainables.length import MOST_PICKS, WHOLE_DOCUMENT, CountOrAuto
from trainables.rouge.oracle import free_oracle
from trainables.rouge.scorer import lead_counts
from trainables.rouge.scores import Scores
from trainables.rouge.tokenizers import TOKENIZERS, choose_tokenizer

_MOST_SENTENCES = 32_767  # picks are stored in 16 bits
TOKENIZER_DOCUMENTS = 200  # the sample by which a tokenizer is chosen
_ADVICE_DOCUMENTS = 2000  # and that by which K is


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """How documents are read and scored.

    Attributes:
        sentences: K, the length of a summary; `auto` takes `advise_sentences` of the training documents.
        max_sentences: How many sentences of a document are read; `auto` reads up to `WHOLE_DOCUMENT`.
        tokenizer: `english`, `unicode`, or `auto` to choose from the text.
        seed: Of the sample, and of the splits where the source has none.
        limit: Keep only a seeded sample of this many documents of each part.
        group_field: Documents with the same value under this name in their `fields` are drawn together.
    """

    sentences: CountOrAuto = 3
    max_sentences: CountOrAuto = "auto"
    tokenizer: str = "auto"
    seed: int = 0
    limit: int | None = None
    group_field: str | None = None

    def __post_init__(self) -> None:
        if self.tokenizer not in ("auto", *TOKENIZERS):
            raise unknown("tokenizer", self.tokenizer, ("auto", *TOKENIZERS))
        for name, count in (("sentences", self.sentences), ("max_sentences", self.max_sentences)):
            if isinstance(count, str) and count != "auto":
                raise InputError(f"{name} must be a whole number or auto, not {count!r}.")
        k = 1 if self.sentences == "auto" else self.sentences
        if not 1 <= k <= self.read <= _MOST_SENTENCES:
            raise InputError(
                f"It must hold that 1 ≤ sentences ≤ max_sentences ≤ {_MOST_SENTENCES}, "
                f"but they are {self.sentences} and {self.max_sentences}."
            )
        if self.max_sentences == "auto" and k > MOST_PICKS:
            raise InputError(f"A summary of a whole document has at most {MOST_PICKS} sentences, not {k}.")
        for name, value, least in (("seed", self.seed, 0), ("limit", self.limit, 1)):
            if value is not None and value < least:
                raise InputError(f"The {name} must be at least {least}, not {value}.")

    @property
    def read(self) -> int:
        """`max_sentences` as a number."""
        return WHOLE_DOCUMENT if self.max_sentences == "auto" else self.max_sentences

    def differences(self, corpus: Corpus) -> list[str]:
        """The names of the settings that a prepared corpus does not meet.

        Args:
            corpus: It meets `sentences="auto"` if its K was advised, and `tokenizer="auto"` always.
        """
        wanted = asdict(self) | {"max_sentences": self.read}
        if self.tokenizer == "auto":
            del wanted["tokenizer"]
        if self.sentences == "auto" and corpus.advised:
            del wanted["sentences"]
        return [name for name, value in wanted.items() if corpus.description.get(name) != value]


def suitable_tokenizer(documents: Sequence[Document]) -> str:
    """What `tokenizer="auto"` comes to, judged by the openings of a seeded sample of the documents."""
    sample = sample_indices(len(documents), TOKENIZER_DOCUMENTS).tolist()
    return choose_tokenizer(sentence for index in sample for sentence in documents[index].sentences[:20])


def advise_sentences(train: Split | Sequence[Example]) -> int:
    """The number of sentences that a trained model should pick: as many as the oracle takes, on average.

    Args:
        train: Training documents only.
    """
    sample = sample_indices(len(train), _ADVICE_DOCUMENTS).tolist()
    lengths = [len(free_oracle(train[index])) for index in sample]
    return max(1, round(float(np.mean(lengths))))


def lead_k_curve(split: Split, longest: int = MOST_PICKS) -> np.ndarray:
    """The mean score, from 0 to 100, of the first k sentences, for k = 1, 2, … `longest`.

    Args:
        split: The documents. A shorter one than k gives all its sentences.
        longest: The last k.
    """
    lengths, total = np.arange(1, longest + 1), np.zeros(longest)
    for example in split:
        total += Scores(lead_counts(example, lengths), objective=split.objective).mean
    return total / len(split)
