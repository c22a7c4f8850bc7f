"""What a study names outside itself: plug-ins, word vectors, pretrained models and a model to fine-tune.

A stage's key must follow their content rather than their paths, so each gets a *revision*: a digest of its
files, or its commit on the Hugging Face Hub.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from orchestrator.storage import Storage, localize
from search_spaces.spaces import Space, complete, notes, trained_files
from trainables.errors import InputError
from trainables.formats import digest, file_digest
from trainables.model_folder import DESCRIPTION


def read_plugins(paths: Iterable[str]) -> dict[str, str]:
    """The source of each plug-in, by its file name."""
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
    """The revision of each file or model that a parameter names. Raises an InputError if one is missing."""
    named: dict[str, str] = {}
    initial: dict[str, str] = {}
    for space in spaces:
        if space.initial:  # it holds all that it once took from other files
            initial[str(space.initial.folder)] = space.initial.digest
        else:
            named.update(_named(space))
    return {value: _revision(value, kind) for value, kind in sorted(named.items())} | initial


def hub_models(spaces: Iterable[Space]) -> list[str]:
    """The models that a parameter names and that come from the Hugging Face Hub."""
    named = {
        value for space in spaces if not space.initial for value, kind in _named(space) if kind == "model"
    }
    return sorted(value for value in named if "://" not in value and not Path(value).exists())


def copy_files(storage: Storage, revisions: dict[str, str]) -> dict[str, str]:
    """Copy the named local files into a remote storage, for nodes that share no disk, and say where they are.

    A model to fine-tune is copied into a local storage too, since it may lie in the driver's own cache.
    """
    files = {value: _to_copy(storage, Path(value)) for value in revisions if Path(value).exists()}
    copies = {value: f"inputs/{revisions[value]}" for value in files if files[value]}
    stored = storage.list("inputs") if copies else {}
    for value, location in copies.items():
        for file in files[value]:
            name = f"{location}/{file.relative_to(value)}".removesuffix("/.")
            if name not in stored:
                storage.write_file(name, file)
    return copies


def _to_copy(storage: Storage, path: Path) -> list[Path]:
    if not (path / DESCRIPTION).is_file():
        return [] if storage.is_local else _files(path)
    if path.resolve().is_relative_to(storage.path("").resolve()):
        raise InputError(
            f"init_from names a model of this very study, {storage.location}, which the run would replace. "
            "Choose another --out."
        )
    return trained_files(path)


def _named(space: Space) -> Iterator[tuple[str, str]]:
    """Each value that a parameter for a "file" or a "model" can take, with which of the two it is."""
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


def _hub_revision(name: str) -> str:
    from trainables.encoders.hub import current_commit

    return f"{name}@{current_commit(name)}"


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(file for file in path.glob("[!.]*") if file.is_file())
