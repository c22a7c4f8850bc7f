"""The punctuation that ROUGE's words leave out, counted alike in raw and in tokenised text."""

from collections.abc import Sequence

import numpy as np

from trainables.kernels import kernel
from trainables.rouge.tokenizers import join

MARKS = ('"', "'", ",", ":;", "(", "?!", "-", "|@/", ".", "0123456789")
_TYPOGRAPHY = {"“": '"', "”": '"', "„": '"', "«": '"', "»": '"', "‘": "'", "’": "'", "–": "-", "—": "-"}
_KIND = np.array([next((k for k, m in enumerate(MARKS) if chr(byte) in m), -1) for byte in range(256)])


def count_marks(sentences: Sequence[str]) -> np.ndarray:
    """[sentences, len(MARKS)] uint8."""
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
