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
    try:
        stem = _alone("nltk.stem.porter").PorterStemmer().stem
    except (AttributeError, ImportError, OSError):  # a release of NLTK with another layout
        stem = importlib.import_module("nltk.stem.porter").PorterStemmer().stem
    return lambda word: stem(word) if len(word) > 3 and word.endswith(_ENDINGS) else word


def _alone(name: str) -> Any:
    """A private copy of a module of NLTK, without the package around it, which takes 1.5 s to import."""
    package: Any = importlib.util.find_spec("nltk")
    file = Path(package.origin).parent.joinpath(*name.split(".")[1:]).with_suffix(".py")
    spec: Any = importlib.util.spec_from_file_location(name, file)
    module = importlib.util.module_from_spec(spec)
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import}
    spec.loader.exec_module(module)
    return module


def _import(name: str, scope: Any = None, local: Any = None, names: Any = (), level: int = 0) -> Any:
    if name.partition(".")[0] != "nltk" or not names:
        return __import__(name, scope, local, names, level)
    return SimpleNamespace(**{n: _alone(f"nltk.{n}") for n in names}) if name == "nltk" else _alone(name)
