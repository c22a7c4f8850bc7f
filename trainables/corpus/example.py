"""A document as integer arrays: what models and the reward read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trainables.corpus.document import Document
from trainables.corpus.marks import count_marks
from trainables.rouge.numbering import Alternative
from trainables.rouge.objective import MEAN_ROUGE, Objective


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
