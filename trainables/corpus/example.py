"""A document as integer arrays, which is what models and rewards read, and the way from text to it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trainables.corpus.document import Document
from trainables.kernels import kernel
from trainables.rouge.numbering import Alternative, number_words
from trainables.rouge.objective import MEAN_ROUGE, Objective
from trainables.rouge.texts import lcs_masks
from trainables.rouge.tokenizers import get_tokenizer, join

# The kinds of punctuation that a sentence's features count, since ROUGE's words leave them out.
MARKS = ('"', "'", ",", ":;", "(", "?!", "-", "|@/", ".", "0123456789")
_TYPOGRAPHY = {"“": '"', "”": '"', "„": '"', "«": '"', "»": '"', "‘": "'", "’": "'", "–": "-", "—": "-"}
_KIND = np.array([next((k for k, m in enumerate(MARKS) if chr(byte) in m), -1) for byte in range(256)])


@dataclass(frozen=True, slots=True)
class Example:
    """A document and its reference, as arrays.

    Words are numbered within the document, in order of first appearance, the references' own last.

    Attributes:
        words: [words] int32, sentence after sentence.
        bounds: [sentences + 1] int32, where each sentence starts in `words`.
        stems: [distinct words] uint32, the hash behind each number, which is the same in every document.
        marks: [sentences, len(MARKS)] uint8, counts of each kind of punctuation.
        reference: [reference words] int32.
        reference_bounds: Where each of the reference's sentences starts in `reference`.
        lcs: Each sentence's matches for ROUGE-L, see `lcs_masks`.
        document: Gives the text, which is decoded only when it is wanted.
        alternatives: The further references, where there are several.
        objective: What its rewards and oracles follow.
    """

    words: np.ndarray
    bounds: np.ndarray
    stems: np.ndarray
    marks: np.ndarray
    reference: np.ndarray
    reference_bounds: np.ndarray
    lcs: np.ndarray
    document: Callable[[], Document]
    alternatives: tuple[Alternative, ...] = ()
    objective: Objective = MEAN_ROUGE

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def sentences(self) -> Sequence[str]:
        """The text of the sentences that were read."""
        return self.document().sentences[: len(self)]

    def select(self, indices: Sequence[int] | np.ndarray) -> "Example":
        """Some sentences as a document of their own, such as the lead or a candidate summary.

        Args:
            indices: The sentences to keep, in the order that they are to have.
        """
        pieces = [self.words[self.bounds[i] : self.bounds[i + 1]] for i in indices]

        def document() -> Document:
            whole = self.document()
            return replace(whole, sentences=[whole.sentences[i] for i in indices])

        return replace(
            self,
            words=np.concatenate(pieces),
            bounds=np.cumsum([0, *map(len, pieces)], dtype=np.int32),
            marks=self.marks[list(indices)],
            lcs=self.lcs[list(indices)],
            document=document,
            alternatives=tuple(Alternative(words, lcs[list(indices)]) for words, lcs in self.alternatives),
        )

    def of_reference(self) -> "Example":
        """The reference summary as a document, for encoding only."""
        sentences = len(self.reference_bounds) - 1
        return replace(
            self,
            words=self.reference,
            bounds=self.reference_bounds,
            marks=count_marks(self.document().reference),
            lcs=np.zeros((sentences, self.lcs.shape[1]), np.uint64),
            document=lambda: replace(self.document(), sentences=self.document().reference),
            alternatives=(),
        )


def analyse(document: Document, tokenizer: str, max_sentences: int | None = None) -> Example:
    """Tokenise a document, and align its sentences with each reference.

    Args:
        document: The text. A further reference that has no word is left out, since it can never be the best.
        tokenizer: `english` or `unicode`.
        max_sentences: How many of the first sentences to read; by default, all.
    """
    sentences, summaries = document.sentences[:max_sentences], [document.reference, *document.alternatives]
    hashes = get_tokenizer(tokenizer).hashes(join([*sentences, *itertools.chain(*summaries)]))
    words, bounds, stems, summary_words, summary_bounds = number_words(hashes, len(sentences))
    references, first = [], 0
    for summary in summaries:
        own = summary_bounds[first : first + len(summary) + 1]
        reference, reference_bounds = summary_words[own[0] : own[-1]], own - own[0]
        references.append(
            (reference, reference_bounds, lcs_masks(words, bounds, reference, reference_bounds))
        )
        first += len(summary)
    alternatives = tuple(Alternative(other, lcs) for other, _, lcs in references[1:] if len(other))
    return Example(
        words, bounds, stems, count_marks(sentences), *references[0], lambda: document, alternatives
    )


def count_marks(sentences: Sequence[str]) -> np.ndarray:
    """[sentences, len(MARKS)] uint8: how many marks of each kind, alike in raw and in tokenised text."""
    text = join(sentences)
    if not text.isascii():
        for typographic, plain in _TYPOGRAPHY.items():
            text = text.replace(typographic, plain)
    if "`" in text:
        text = text.replace("``", '"').replace("''", '"').replace("`", "'")
    counts = np.zeros((len(sentences), len(MARKS)), np.uint8)
    _count(np.frombuffer(text.encode("ascii", "ignore"), np.uint8), _KIND, counts)
    return counts


@kernel
def _count(text: np.ndarray, kind: np.ndarray, counts: np.ndarray) -> None:
    sentence = 0
    for byte in text:
        if byte == 0:
            sentence += 1
        elif kind[byte] >= 0 and counts[sentence, kind[byte]] < 255:
            counts[sentence, kind[byte]] += 1
