"""Splitting text into ROUGE's words.

A word is known by a 64-bit hash of its stem, so that documents and splits need no shared vocabulary.
"""

import functools
import hashlib
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from trainables.errors import unknown
from trainables.kernels import kernel

TOKENIZERS = ("english", "unicode")
BREAK = "\0"  # stands between sentences, and hashes to 0

_KEPT_BYTES = b"\0abcdefghijklmnopqrstuvwxyz0123456789"
_SPACE = ord(" ")
_ALPHANUMERIC = bytes(byte if byte in _KEPT_BYTES else _SPACE for byte in range(256))
_FUNCTION_WORDS = frozenset({"the", "of", "and", "to", "is", "that", "with", "for", "he", "she", "it", "at"})
_UNSEEN = re.compile("[\xad\u200c\u200d\u2060]")  # a soft hyphen or a joiner splits no word
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
# Every rule of Porter's algorithm needs one of these endings, so other words need not go through it.
_ENDINGS = ("s", "e", "y", "i", "ed", "ing", "al", "ll", "ful", "ion", "er", "tor", "ism", "nt", "ic", "ou")
_SLOTS = 1 << 20  # of a `WordMemory`; at most half are used


class Tokenizer:
    """Splits text and remembers each word's hash: stemming costs hundreds of times as much as a look-up."""

    def __init__(self, spaced: Callable[[str], bytes], stem: Callable[[str], str]) -> None:
        self._spaced = spaced  # a text's words, with spaces between them
        self.stem = stem
        self._memory = WordMemory(self._hash)

    def split(self, text: str) -> list[bytes]:
        """The words of a text, unstemmed."""
        return self._spaced(text).split()

    def hashes(self, joined: str) -> np.ndarray:
        """The hash of each word of a `join`ed text, with a 0 after each sentence."""
        return self._memory.codes(self._spaced(joined))

    def _hash(self, word: bytes) -> int:
        digest = hashlib.blake2b(self.stem(word.decode()).encode(), digest_size=8).digest()
        return 0 if word == b"\0" else int.from_bytes(digest, "little", signed=True) | 1


@functools.cache
def get_tokenizer(name: str) -> Tokenizer:
    """This process's tokeniser of that name.

    Args:
        name: `english` is exactly `rouge-score`'s: runs of ASCII letters and digits, stemmed. `unicode` takes
            runs of letters, marks and digits in any script, or single characters in a script with no spaces.
    """
    if name not in TOKENIZERS:
        raise unknown("tokenizer", name, TOKENIZERS)
    if name == "english":
        return Tokenizer(
            lambda text: text.lower().encode("ascii", "replace").translate(_ALPHANUMERIC), porter_stem
        )
    import regex

    word = regex.compile(rf"\0|[{_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)
    return Tokenizer(lambda text: " ".join(word.findall(_folded(text))).encode(), str)


def choose_tokenizer(sentences: Iterable[str]) -> str:
    """`english`, unless it would drop a real share of the letters of a text that is not English."""
    text = unicodedata.normalize("NFC", " ".join(sentences)).lower()
    if text.isascii():
        return "english"
    letters = [character for character in text if character.isalpha() or unicodedata.combining(character)]
    dropped = sum(not letter.isascii() for letter in letters) / max(len(letters), 1)
    words = text.split()
    is_english = sum(word in _FUNCTION_WORDS for word in words) > 0.05 * len(words)
    return "english" if dropped <= (0.1 if is_english else 0.002) else "unicode"


def join(sentences: Sequence[str]) -> str:
    """The sentences as one string, each followed by BREAK, so that one call can scan them all."""
    text = f" {BREAK} ".join([*sentences, ""])
    if text.count(BREAK) == len(sentences):
        return text
    return join([sentence.replace(BREAK, " ") for sentence in sentences])


def porter_stem(word: str) -> str:
    """`rouge-score`'s stem of a word: NLTK's Porter stem, if it has more than three letters."""
    return _nltk_stemmer()(word) if len(word) > 3 and word.endswith(_ENDINGS) else word


@functools.cache
def _nltk_stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer  # slow to import, so it waits for the first word to stem

    return PorterStemmer().stem


def _folded(text: str) -> str:
    """One spelling for a word's cases and normal forms."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return _UNSEEN.sub("", folded).replace("i\u0307", "i")  # Turkish İ folds to an i with a second dot


class WordMemory:
    """A compiled map from a word's bytes to its code. A Python dict would spend 250 ns on each word.

    It calls `code` once for each distinct word. The kernels hold the GIL, so threads may share one.
    """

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
                missed[misses, 0], missed[misses, 1] = words, key
                missed[misses, 2], missed[misses, 3] = start, end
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
