"""How long a summary may be."""

from dataclasses import dataclass

MOST_PICKS = 100  # sentences in a summary that a study can ask for
WHOLE_DOCUMENT = 5000  # sentences that `max_sentences: auto` reads


@dataclass(frozen=True)
class Length:
    """With neither field set, the model chooses.

    Attributes:
        sentences: Exactly this many, or at most this many beside a word budget.
        words: A hard cap, on words counted between spaces.
    """

    sentences: int | None = None
    words: int | None = None
