"""ROUGE's words. A word is known by a 64-bit hash of its stem, so splits share no vocabulary."""

import functools
import hashlib
import unicodedata
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from trainables.errors import unknown
from trainables.rouge.porter import porter_stemmer

TOKENIZERS = ("english", "unicode")
BREAK = "\0"  # stands between sentences, and hashes to 0
_REMEMBERED_WORDS = 300_000
_KEPT_BYTES = b"\0abcdefghijklmnopqrstuvwxyz0123456789"
_ALPHANUMERIC = bytes(byte if byte in _KEPT_BYTES else ord(" ") for byte in range(256))
_FUNCTION_WORDS = frozenset({"the", "of", "and", "to", "is", "that", "with", "for", "he", "she", "it", "at"})
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"


def join(sentences: Sequence[str]) -> str:
    """The sentences as one string, each followed by BREAK, so that one call can scan them all."""
    text = f" {BREAK} ".join([*sentences, ""])
    if text.count(BREAK) == len(sentences):
        return text
    return join([sentence.replace(BREAK, " ") for sentence in sentences])


class Tokenizer(dict[bytes, int]):
    """Splits text and remembers each word's hash: stemming costs 300 times as much as a look-up."""

    def __init__(self, split: Callable[[str], list[bytes]], stem: Callable[[str], str]) -> None:
        self.split = split
        self.stem = stem

    def __missing__(self, word: bytes) -> int:
        if len(self) > _REMEMBERED_WORDS:
            self.clear()
        digest = hashlib.blake2b(self.stem(word.decode()).encode(), digest_size=8).digest()
        self[word] = code = 0 if word == b"\0" else int.from_bytes(digest, "little", signed=True) | 1
        return code

    def hashes(self, joined: str) -> np.ndarray:
        """The hash of each word of a `join`ed text, with a 0 after each sentence."""
        words = self.split(joined)
        return np.fromiter(map(self.__getitem__, words), np.int64, len(words))


@functools.cache
def get_tokenizer(name: str) -> Tokenizer:
    if name not in TOKENIZERS:
        raise unknown("tokenizer", name, TOKENIZERS)
    return _english() if name == "english" else _unicode()


def _english() -> Tokenizer:
    """Exactly `rouge-score`'s: runs of ASCII letters and digits, Porter-stemmed above three letters."""
    return Tokenizer(
        lambda text: text.lower().encode("ascii", "replace").translate(_ALPHANUMERIC).split(),
        porter_stemmer(),
    )


def _unicode() -> Tokenizer:
    """Runs of letters, marks and digits in any script; single characters where a script has no spaces."""
    import regex

    word = regex.compile(rf"\0|[{_UNSPACED}]\p{{M}}*|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)
    return Tokenizer(
        lambda text: [w.encode() for w in word.findall(unicodedata.normalize("NFKC", text).casefold())], str
    )


def choose_tokenizer(sentences: Iterable[str]) -> str:
    """`english`, unless it would drop a real share of the letters of a text that is not English."""
    text = " ".join(sentences).lower()
    letters = [character for character in text if character.isalpha()]
    dropped = sum(not letter.isascii() for letter in letters) / max(len(letters), 1)
    words = text.split()
    is_english = sum(word in _FUNCTION_WORDS for word in words) > 0.05 * len(words)
    return "english" if dropped <= (0.1 if is_english else 0.002) else "unicode"
