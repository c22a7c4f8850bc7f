"""What the name of a file or folder says: its split, its partner, or that it is not data."""

import re
import unicodedata
from pathlib import PurePath

from trainables.corpus.text.markup import Markup

_SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "val", "valid", "validate", "dev", "development"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_STRAY = re.compile(
    r"""
      \..* | _\w+ | ~\$.* | .*~ | thumbs\.db | desktop\.ini
    | readme.* | (licen[cs]e|copying|changelog|citation)(\.\w+)? | (?-i:LICEN[CS]E[-_].*)
    | (notes?|notice|authors|vocab|requirements|checksums?|(md5|sha\d+)sums?)(\.(txt|md|rst))?
    | (dataset[-_](infos?|dict|metadata)|state|meta|metadata|manifest|croissant)\.json | cache-\w+\.arrow
    | .*\.(py|pyc|ipynb|sh|ya?ml|toml|cfg|ini|log|lock|bak|bib|crc|md5|sha\d+|png|jpe?g|gif|svg)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_PARTNERS = {"source": "target", "target": "source", "src": "tgt", "tgt": "src"}
_SIDE = re.compile(r"(?<![a-z])(source|target|src|tgt)(?![a-z])", re.IGNORECASE)
_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
TABLE_SUFFIXES = (".csv", ".tsv")
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
MARKUP_SUFFIXES: dict[str, Markup] = {
    ".htm": "html",
    ".html": "html",
    ".xhtml": "html",
    ".md": "markdown",
    ".markdown": "markdown",
}
_STRUCTURED = (*TABLE_SUFFIXES, *JSON_SUFFIXES, ".parquet", ".arrow", ".xlsx", ".story", ".zip", ".tar")


def split_named(name: str) -> str | None:
    """The split that the whole of `name` is a word for."""
    return _SPLIT_WORDS.get(unicodedata.normalize("NFKC", name).lower().strip().rstrip("."))


def split_in(*names: str) -> str | None:
    """The split in the last of `names` that has a word for exactly one, as `cnn.Valid-03.csv` does."""
    for name in reversed(names):
        splits = {split_named(word.lower().removesuffix("set")) for word in _WORD.findall(name)} - {None}
        if len(splits) == 1:
            return splits.pop()
    return None


def is_stray(name: str) -> bool:
    return _STRAY.fullmatch(name) is not None


def natural_order(name: str) -> str:
    """A sort key that puts `part-2` before `part-10`, and leaves hexadecimal names in their order."""
    return re.sub(r"\d++(?![^\W_])", lambda number: number[0].zfill(20), name) + "\0" + name


def uncompressed(name: str) -> PurePath:
    path = PurePath(name)
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def side(name: str) -> str | None:
    """Whether the name is that of the "source" or the "target" of two parallel files."""
    path = uncompressed(name)
    match = _SIDE.search(path.name)
    if not match or path.suffix.lower() in _STRUCTURED:
        return None
    return "source" if match[0].lower() in ("source", "src") else "target"


def partner(name: str) -> str:
    """The path of the other file, for one that has a `side`."""
    path = PurePath(name)
    return str(path.with_name(_SIDE.sub(_swap_side, path.name, count=1)))


def _swap_side(match: re.Match[str]) -> str:
    other = _PARTNERS[match[0].lower()]
    return other.upper() if match[0].isupper() else other.title() if match[0].istitle() else other
