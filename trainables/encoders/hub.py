"""The Hugging Face Hub: which commit a name stands for, its files, and whose fault a failure is."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import huggingface_hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError, OfflineModeIsEnabled

from trainables.errors import InputError, MachineError

_WEIGHTS = "model*.safetensors"
_FILES = ["*.json", "*.txt", "*.model", "*.codes", "*.jinja"]  # the configuration, and any kind of tokenizer
_REFUSALS = (400, 401, 403, 404, 410)


def current_commit(name: str) -> str:
    """The commit that a model's name stands for: the cached one first, so that a study reruns offline."""
    with _explained(name):
        cached = huggingface_hub.try_to_load_from_cache(name, "config.json")
        config = cached if isinstance(cached, str) else huggingface_hub.hf_hub_download(name, "config.json")
    return Path(config).parent.name


def is_cached_else_reachable(name: str) -> bool:
    """Whether the cache has a model's weights. If not, the Hub must answer for it. Nothing is downloaded."""
    with _explained(name):
        config = huggingface_hub.try_to_load_from_cache(name, "config.json")
        if isinstance(config, str) and any(Path(config).parent.glob(_WEIGHTS)):
            return True
        huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(name, "config.json"))
    return False


def model_folder(name: str, revision: str | None, with_weights: bool = True) -> Path:
    """The folder that `name` is, or else a whole copy of that model at `revision`.

    transformers could download it, but takes a file that it cannot reach for one that the model lacks.
    """
    if Path(name).is_dir():
        return Path(name)
    with _explained(name):
        folder = Path(
            huggingface_hub.snapshot_download(
                name,
                revision=revision,
                allow_patterns=[*_FILES, *[_WEIGHTS] * with_weights],
                ignore_patterns="*/*",
            )
        )
        if not with_weights or any(folder.glob(_WEIGHTS)):
            return folder
        # Where the Hub gave no list of files, the snapshot is only what the cache happened to hold.
        files = huggingface_hub.list_repo_files(name, revision=revision)
    if any(Path(file).match(_WEIGHTS) for file in files if "/" not in file):
        raise MachineError(f"The download of {name!r} failed: its weights did not arrive.")
    raise InputError(f"{name!r} has no model.safetensors. Weights in other formats are not read.")


@contextlib.contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client, its HTTP library and its Xet backend share no base class
        if refusal := next(filter(_is_refusal, _causes(error)), None):
            message = f"{name!r} is neither a model's folder nor on the Hugging Face Hub"
            raise InputError(f"{message} ({_named(refusal)}).") from error
        cause = _named(error.__cause__ or error)
        raise MachineError(f"The download of {name!r} failed ({cause}).") from error


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__


def _is_refusal(error: BaseException) -> bool:
    """Whether asking again would get the same answer."""
    if isinstance(error, HfHubHTTPError):
        return error.response.status_code in _REFUSALS
    return isinstance(error, HFValidationError | OfflineModeIsEnabled)


def _named(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line.removesuffix('.')}"
