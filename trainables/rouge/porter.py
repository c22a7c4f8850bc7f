"""`rouge-score`'s stemmer, which is NLTK's Porter stemmer."""

import builtins
import importlib.util
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

# Every rule of the algorithm needs one of these endings, so other words need not go through it.
_ENDINGS = ("s", "e", "y", "i", "ed", "ing", "al", "ll", "ful", "ion", "er", "tor", "ism", "nt", "ic", "ou")


def porter_stemmer() -> Callable[[str], str]:
    stem = _porter_module().PorterStemmer().stem
    return lambda word: stem(word) if len(word) > 3 and word.endswith(_ENDINGS) else word


def _porter_module() -> Any:
    """`nltk.stem.porter` alone: its package takes 1.5 s to import, and gives it only a base class."""

    def import_(name: str, *rest: Any) -> Any:
        return SimpleNamespace(StemmerI=object) if name == "nltk.stem.api" else __import__(name, *rest)

    package: Any = importlib.util.find_spec("nltk")
    spec: Any = importlib.util.spec_from_file_location(
        "porter", Path(package.origin).parent / "stem/porter.py"
    )
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": import_}
    spec.loader.exec_module(module)
    return module
