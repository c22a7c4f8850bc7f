"""The local files that a path stands for."""

import glob
import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from trainables.corpus.document import SPLITS
from trainables.corpus.readers import names
from trainables.errors import InputError


def corpus_files(path: str | Path) -> list[Path]:
    """The files behind a file, folder or glob: train first, then validation, test and the rest."""
    files = find_files(path)
    return sorted(files, key=lambda file: split_rank(files[file]))


def find_files(path: str | Path) -> dict[Path, str | None]:
    """Each file, in order of name, with the split that its name or folder gives."""
    given = Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on "~draft.csv")
    try:
        root, files = _expand(given) if str(path) else (given, [])
    except OSError as error:
        raise InputError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    if not files:
        problem = "holds no data files" if str(path) and given.is_dir() else "matches no file"
        raise InputError(f"The path {str(path)!r} {problem}.")
    # The folder that was asked for may be called "test_corpus" without being a test split.
    default = names.split_named(root.name) if root != given.parent or not given.exists() else None
    ordered = sorted({*files, *_partners(files)}, key=lambda file: names.natural_order(str(file)))
    return {file: names.split_in(*file.relative_to(root).parts) or default for file in ordered}


def split_rank(split: str | None) -> int:
    return SPLITS.index(split) if split else len(SPLITS)


def _expand(given: Path) -> tuple[Path, list[Path]]:
    """The folder below which names count, and the files in it."""
    if given.is_dir():
        return given, list(_walk(given))
    if given.exists():
        return given.parent, [given]
    root = Path(*takewhile(lambda part: glob.escape(part) == part, given.parts))
    matches = [Path(match) for match in glob.glob(str(given), recursive=True)]  # noqa: PTH207 (may be absolute)
    kept = [match for match in matches if not any(map(names.is_stray, match.relative_to(root).parts))]
    return root, [file for match in kept for file in (_walk(match) if match.is_dir() else [match])]


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # a link back to a parent
        return
    for entry in folder.iterdir():
        if names.is_stray(entry.name):
            continue
        if entry.is_dir():
            yield from _walk(entry, above | {real})
        elif entry.is_file() or not entry.exists():  # a broken link is reported, not lost
            yield entry


def _partners(files: list[Path]) -> list[Path]:
    partners = (Path(names.partner(str(file))) for file in files if names.side(file.name))
    return [partner for partner in partners if partner.is_file()]
