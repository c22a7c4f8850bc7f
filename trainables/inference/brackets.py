"""Some tokenisers write `(` as `-lrb-`, which reads as a word. A model sees brackets as it learnt them."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from trainables.context import Context
from trainables.encoders.vocabulary import Vocabulary
from trainables.rouge.tokenizers import get_tokenizer

_BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
# No spaces are added: the hyphens end the words beside them, and a word budget counts between spaces.
_ESCAPES = str.maketrans({bracket: escape for escape, bracket in _BRACKETS.items()})
_ESCAPE = re.compile("|".join(_BRACKETS), re.IGNORECASE)
_COMMON = 500  # a rank among the stems; in news, a bracket is among the first hundred


def bracket_spelling(assets: Path, tokenizer: str) -> Callable[[str], str]:
    """Rewrites a sentence for the model with these assets. With no vocabulary, it changes nothing."""
    try:
        vocabulary = Vocabulary(Context(0, 0, tokenizer, assets))
    except FileNotFoundError:
        return str
    stem = (get_tokenizer(tokenizer).hashes("lrb") >> 32).astype(np.uint32)
    rank = vocabulary.look_up(stem, len(vocabulary.stems))[0][0]
    if rank == 0:
        return _unescaped
    return _escaped if rank <= _COMMON else str


def _escaped(sentence: str) -> str:
    return sentence.translate(_ESCAPES)


def _unescaped(sentence: str) -> str:
    if "-" not in sentence:
        return sentence
    return _ESCAPE.sub(lambda match: _BRACKETS.get(match[0].lower(), match[0]), sentence)
