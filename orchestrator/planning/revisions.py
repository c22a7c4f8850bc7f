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
    """Nodes that share no disk get the named files through the storage."""
    if storage.is_local:
        return {}
    copies = {value: f"inputs/{revision}" for value, revision in revisions.items() if Path(value).exists()}
    for value, location in copies.items():
        stored = storage.list("inputs")
        for file in _files(Path(value)):
            name = f"{location}/{file.relative_to(value)}".removesuffix("/.")
            if name not in stored:
                storage.write(name, file.read_bytes())
    return copies


def _named(space: Space) -> Iterator[tuple[str, str]]:
    annotations = space.annotations()
    for params in space.combinations():
        for name, value in complete(space.model, params)[0].items():
            yield from (
                (value, note) for note in notes(annotations[name]) if note in ("file", "model") and value
            )


def _revision(value: str, kind: str) -> str:
    path = Path(value)
    if path.is_file() or (kind == "model" and (path / "config.json").is_file()):
        return digest([file_digest(file) for file in _files(path)])
    if kind == "file":
        raise InputError(f"The file {value} does not exist.")
    return _hub_revision(value)


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(file for file in path.glob("[!.]*") if file.is_file())


def _hub_revision(name: str) -> str:
    """The commit in the local cache, if there is one, so that a finished study reruns offline."""
    import huggingface_hub

    try:
        cached = huggingface_hub.try_to_load_from_cache(name, "config.json")
        config = cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(name, "config.json")
    except Exception as error:
        reason = f"{type(error).__name__}: {str(error).splitlines()[0]}"
        raise InputError(
            f"{name!r} is neither a model's folder nor on the Hugging Face Hub ({reason})."
        ) from error
    return f"{name}@{Path(config).parent.name}"
