"""A stored model that systems are fine-tuned from."""

from dataclasses import dataclass
from pathlib import Path

from trainables.errors import InputError
from trainables.formats import digest, file_digest
from trainables.model_folder import ENSEMBLE, WEIGHTS, check_files, read_model_description
from trainables.settings import Params


@dataclass(frozen=True)
class StoredModel:
    folder: Path  # on the driver's node
    digest: str  # of its settings, weights and assets
    model: str
    params: Params
    tokenizer: str

    @classmethod
    def read(cls, folder: Path) -> "StoredModel":
        """An ensemble stands for its heaviest member, and LeadClassifySum for its late specialist."""
        stored = read_model_description(folder)
        check_files(folder, stored.get("files", {}))
        if stored["model"] == "lead_classify_sum":
            return cls.read(folder / "late")
        if stored["model"] == ENSEMBLE:
            return cls.read(_first_member(folder, stored.get("members")))
        if "params" not in stored or not (folder / WEIGHTS).is_file():
            raise InputError(f"{folder} holds the model `{stored['model']}`, with no weights to fine-tune.")
        files = {file.relative_to(folder).as_posix(): file_digest(file) for file in trained_files(folder)}
        content = digest(stored["model"], stored["params"], files)
        return cls(folder, content, stored["model"], stored["params"], stored["tokenizer"])


def trained_files(folder: Path) -> list[Path]:
    """What fine-tuning reads of the model in `folder`: its weights and its assets."""
    assets = (file for file in (folder / "assets").rglob("[!.]*") if file.is_file())
    return [folder / WEIGHTS, *sorted(assets)]


def _first_member(folder: Path, members: object) -> Path:
    match members:
        case [{"folder": str(name)}, *_] if folder.resolve() in (folder / name).resolve().parents:
            return folder / name
    raise InputError(f"The ensemble in {folder} is damaged: its first member is no folder within it.")
