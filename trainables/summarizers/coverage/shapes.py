"""How each word is written, and the punctuation around it, all of which ROUGE's stems leave out."""

import functools
import unicodedata

import numpy as np

from trainables.corpus.example import Example
from trainables.kernels import kernel
from trainables.rouge.tokenizers import join

# The kinds of character. Those below _GAPS are recorded when they lie between two words.
_SPACE, _COMMA, _STOP, _DASH, _SYMBOL, _ENCLOSING = range(6)
_GAPS = 6
_OPENING, _CLOSING, _QUOTE, _OTHER, _BREAK, _LETTER, _CAPITAL, _DIGIT = range(_GAPS, _GAPS + 8)
_BY_CHARACTER = {"\0": _BREAK, "%": _SYMBOL, ".": _STOP}
_BY_CHARACTER |= (
    dict.fromkeys(",;:", _COMMA) | dict.fromkeys('"“”„«»', _QUOTE) | dict.fromkeys("'`‘’", _ENCLOSING)
)
_BY_CATEGORY = {"Lu": _CAPITAL, "Pd": _DASH, "Ps": _OPENING, "Pe": _CLOSING, "Sc": _SYMBOL}
_BY_CATEGORY |= {"L": _LETTER, "M": _LETTER, "N": _DIGIT, "Z": _SPACE}

SPELLING_FEATURES = 3  # the first ones: whether the word is capitalised, whether it has a digit, its length
SHAPE_FEATURES = SPELLING_FEATURES + 2 + 2 * _GAPS


def word_shapes(example: Example, tokenizer: str) -> np.ndarray:
    """[words, SHAPE_FEATURES]. All 0 in a sentence whose words are not runs of letters and digits."""
    text = join(example.sentences).replace("``", '"').replace("''", '"')
    characters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    return _describe(_kinds(tokenizer).take(characters, mode="clip"), example.bounds)


@functools.cache
def _kinds(tokenizer: str) -> np.ndarray:
    """The kind of each character of Unicode's basic plane."""
    kinds = np.empty(0x10000, np.uint8)
    for code in range(len(kinds)):
        category = unicodedata.category(chr(code))
        kinds[code] = _BY_CATEGORY.get(category, _BY_CATEGORY.get(category[0], _OTHER))
    kinds[[*map(ord, _BY_CHARACTER)]] = [*_BY_CHARACTER.values()]
    if tokenizer == "english":  # whose words end at any letter beyond ASCII
        kinds[128:][kinds[128:] >= _LETTER] = _OTHER
    return kinds


@kernel
def _describe(kinds: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    out = np.zeros((bounds[-1], SHAPE_FEATURES), np.float32)
    before, after = SHAPE_FEATURES - 2 * _GAPS, SHAPE_FEATURES - _GAPS
    sentence, word, letters, depth, quoted = 0, -1, 0, 0, False  # `word` is the last that began
    for kind in kinds:
        start, end = bounds[sentence], bounds[sentence + 1]
        if kind >= _LETTER:
            if letters == 0:
                word += 1
            letters += 1
            if word < end:
                if letters == 1:
                    out[word, 0], out[word, 3], out[word, 4] = kind == _CAPITAL, depth > 0, quoted
                out[word, 1] = max(out[word, 1], kind == _DIGIT)
                out[word, 2] = min(letters, 20) / 5 - 1
            continue
        letters = 0
        if kind == _BREAK:
            if word != end - 1:
                out[start:end] = 0
            sentence, word, depth, quoted = sentence + 1, end - 1, 0, False
            if sentence == len(bounds) - 1:
                break
        elif kind != _OTHER:
            depth = max(depth + (kind == _OPENING) - (kind == _CLOSING), 0)
            quoted ^= kind == _QUOTE
            gap = min(kind, _ENCLOSING)
            if start <= word < end:
                out[word, after + gap] = 1
            if word + 1 < end:
                out[word + 1, before + gap] = 1
    return out
