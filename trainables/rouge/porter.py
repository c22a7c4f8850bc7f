"""`rouge-score`'s stemmer, which is NLTK's Porter stemmer."""

import functools
from collections.abc import Callable

# Every rule of the algorithm needs one of these endings, so other words need not go through it.
_ENDINGS = ("s", "e", "y", "i", "ed", "ing", "al", "ll", "ful", "ion", "er", "tor", "ism", "nt", "ic", "ou")


def porter_stemmer() -> Callable[[str], str]:
    return lambda word: _nltk_stemmer()(word) if len(word) > 3 and word.endswith(_ENDINGS) else word


@functools.cache
def _nltk_stemmer() -> Callable[[str], str]:
    from nltk.stem.porter import PorterStemmer  # slow to import, so it waits for the first word to stem

    return PorterStemmer().stem
