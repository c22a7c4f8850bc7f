"""What a study names outside itself: plug-ins, files of word vectors and pretrained models."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from orchestrator.storage import Storage, localize
from search_spaces.components import complete, notes
from search_spaces.spaces import Space
from trainables.errors import InputError
from trainables.formats import digest, file_digest


def read_plugins(paths: Iterable[str]) -> dict[str, str]:
    """Source by file name."""
    sources: dict[str, str] = {}
    for path in (Path(localize(given)) for given in paths):
        name = f"{path.stem}.py"
        if name in sources:
            raise InputError(f"Two plug-ins are called {name}: rename one.")
        try:
            sources[name] = path.read_text(encoding="utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"Cannot read the plug-in {path}: {getattr(error, 'strerror', error)}."
            ) from error
    return sources


def find_revisions(spaces: Iterable[Space]) -> dict[str, str]:
    """For each file or model that a parameter names, what stands for its content. Fails if one is missing."""
    named = {value: kind for space in spaces for value, kind in _named(space)}
    return {value: _revision(value, kind) for value, kind in sorted(named.items())}


def copy_files(storage: Storage, revisions: dict[str, str]) -> dict[str, str]:
    """Nodes that share no disk get the named files through the storage, unless those are on S3 already."""
    if storage.is_local:
        return {}
    copies = {value: f"inputs/{revision}" for value, revision in revisions.items() if Path(value).exists()}
    stored = storage.list("inputs") if copies else {}
    for value, location in copies.items():
        for file in _files(Path(value)):
            name = f"{location}/{file.relative_to(value)}".removesuffix("/.")
            if name not in stored:
                storage.write_file(name, file)
    return copies


def _named(space: Space) -> Iterator[tuple[str, str]]:
    annotations = space.annotations()
    for params in space.combinations():
        for name, value in complete(space.model, params)[0].items():
            yield from (
                (value, note) for note in notes(annotations[name]) if note in ("file", "model") and value
            )


def _revision(value: str, kind: str) -> str:
    path = Path(localize(value) if "://" in value else value)
    if path.is_file() or (kind == "model" and (path / "config.json").is_file()):
        return digest([file_digest(file) for file in _files(path)])
    if kind == "file":
        raise InputError(
            f"{value} is a folder, not a file." if path.is_dir() else f"The file {value} does not exist."
        )
    if "://" in value:
        raise InputError(f"{value} is not a model's folder: it has no config.json.")
    return _hub_revision(value)


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(file for file in path.glob("[!.]*") if file.is_file())


def _hub_revision(name: str) -> str:
    from trainables.encoders.hub import current_commit

    return f"{name}@{current_commit(name)}"
