"""A compiled map from a word's bytes to a code. A Python dict spends 250 ns a word on objects and misses."""

from collections.abc import Callable

import numpy as np

from trainables.kernels import kernel

_SLOTS = 1 << 20  # at most half are used
_SPACE = ord(" ")


class WordMemory:
    """Calls `code` once for each distinct word. The kernels hold the GIL, so threads may share one."""

    def __init__(self, code: Callable[[bytes], int]) -> None:
        self._code = code
        self._table = np.zeros((_SLOTS, 2), np.int64)  # a word's key, never 0, and its code
        self._used = 0

    def codes(self, text: bytes) -> np.ndarray:
        """The code of each word of a text whose words are separated by spaces."""
        codes, missed = _look_up(np.frombuffer(text, np.uint8), self._table)
        if len(missed):
            words = [text[start:end] for start, end in missed[:, 2:].tolist()]
            new = {word: self._code(word) for word in set(words)}
            codes[missed[:, 0]] = found = np.array([new[word] for word in words], np.int64)
            self._used += len(new)
            if self._used > _SLOTS // 2:
                self._table, self._used = np.zeros_like(self._table), 0
            else:
                _remember(missed, found, self._table)
        return codes


@kernel(nogil=False)
def _look_up(text: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The known words' codes, and a row for each other word: its number, key, start and end."""
    codes, missed = np.empty(len(text) // 2 + 1, np.int64), np.empty((len(text) // 2 + 1, 4), np.int64)
    words = misses = end = 0
    while end < len(text):
        start, key = end, 0x27D4EB2F165667C5
        while end < len(text) and text[end] != _SPACE:
            key = (key ^ text[end]) * 0x2545F4914F6CDD1D
            key ^= (key >> 32) & 0xFFFFFFFF
            end += 1
        if end > start:
            key |= 1
            slot = (key >> 1) & (_SLOTS - 1)
            while table[slot, 0] != key and table[slot, 0] != 0:
                slot = (slot + 1) & (_SLOTS - 1)
            codes[words] = table[slot, 1]
            if table[slot, 0] == 0:
                missed[misses, 0], missed[misses, 1], missed[misses, 2], missed[misses, 3] = (
                    words,
                    key,
                    start,
                    end,
                )
                misses += 1
            words += 1
        end += 1
    return codes[:words].copy(), missed[:misses]


@kernel(nogil=False)
def _remember(missed: np.ndarray, codes: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(missed)):
        key = missed[row, 1]
        slot = (key >> 1) & (_SLOTS - 1)
        while table[slot, 0] != key and table[slot, 0] != 0:
            slot = (slot + 1) & (_SLOTS - 1)
        table[slot, 0], table[slot, 1] = key, codes[row]
