"""The top of a study's folder: `study.json`, and copies of the current outputs where people look for them.

`study.json` says which study owns the folder, which stages are behind its results, and which files at the
top are leadsum's own copies, so that no file of the user's is ever replaced or removed.
"""

import json
import logging
import shutil
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, cast

from orchestrator.storage import Storage, open_storage
from orchestrator.storage.manifests import Manifest
from orchestrator.wording import redact
from trainables.errors import InputError
from trainables.formats import check_format, file_digest

if TYPE_CHECKING:
    from search_spaces.schema import Study

FORMAT = 2  # format 1 has no `defaults`
DESCRIPTION = "study.json"
TEACHER = "teacher"  # the folder of a teacher's answers
REFERENCES = "references.jsonl"  # the corpus that a teacher wrote; without one, the test split's references
_LITTER = (".DS_Store", "Thumbs.db", ".gitkeep")

log = logging.getLogger("leadsum")


class StudyDescription(TypedDict):
    """The shape of `study.json`."""

    format: int
    id: str
    study: dict[str, Any]  # the keys that its file sets
    defaults: dict[str, Any]  # by dotted key, those that it began with and that have changed since
    stages: dict[str, str]  # the folder of each stage behind the current results
    exported: dict[str, str | None]  # a digest of each output at the top; None while it is copied


def check_ownership(storage: Storage, name: str) -> StudyDescription | None:
    """The description of the study in `storage`, or None if it is empty. Refuses anyone else's folder."""
    description = _read(storage)
    if description is None:
        if other := next((file for file in storage.list() if file not in _LITTER), None):
            raise InputError(
                f"{storage.location} holds other files, such as {other}. Name a new or empty folder."
            )
    elif description["study"]["name"] != name:
        owner = description["study"]["name"]
        raise InputError(
            f"{storage.location} belongs to the study {owner!r}, not {name!r}. Choose another --out."
        )
    return description


def kept_defaults(description: StudyDescription | None, study: "Study", is_auto: bool) -> dict[str, Any]:
    """The former defaults that a stored study goes on with, unless `study` says otherwise, as settings."""
    stored, kept = description["defaults"] if description else {}, {}
    if (count := stored.get("max_sentences")) and "max_sentences" not in study.model_fields_set:
        log.info("This study began with max_sentences %d, and keeps it. Set it to auto to read on.", count)
        kept["max_sentences"] = count
    if (count := stored.get("defaults.neighbours")) and is_auto and "neighbours" not in study.defaults:
        log.warning(
            "This study began with neighbours, so its models hold its training summaries in a form that can "
            "be read back. To train them again without, add --set defaults.neighbours=0."
        )
        kept["defaults.neighbours"] = count
    return kept


def claim(storage: Storage, study: "Study") -> StudyDescription:
    """The folder's description, which is created if the folder is empty. The caller holds the lock."""
    description = check_ownership(storage, study.name)
    if description is None:
        description = StudyDescription(
            format=FORMAT, id=uuid.uuid4().hex, study={}, defaults={}, stages={}, exported={}
        )
        describe(storage, description, study)
    return description


def describe(storage: Storage, description: StudyDescription, study: "Study") -> None:
    """Write `description` to the folder, with the settings of `study` and without its password."""
    description["study"] = settings = study.model_dump(exclude_unset=True)
    if study.tracking.uri:
        settings["tracking"]["uri"] = redact(study.tracking.uri)
    storage.write_json(DESCRIPTION, description)


def open_study(location: str | Path) -> tuple[Storage, StudyDescription]:
    """The folder of a study that has been run, with its description."""
    storage = open_storage(location)
    if (description := _read(storage)) is None:
        raise InputError(f"{location} is not a study's folder: it has no {DESCRIPTION} of leadsum's.")
    return storage, description


def _read(storage: Storage) -> StudyDescription | None:
    try:
        description = storage.read_json(DESCRIPTION)
    except FileNotFoundError:
        return None
    except PermissionError as error:
        raise InputError(f"Cannot read {storage.location}/{DESCRIPTION}: {error.strerror}.") from error
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        raise _damaged(storage, str(error)) from error
    if not isinstance(description, dict) or not description.keys() >= {"format", "id"}:
        return None
    check_format(description, FORMAT, f"{storage.location}/{DESCRIPTION}")
    if description["format"] == 1 and "study" in description:
        _migrate(description, is_auto=storage.exists("decisions.json"))
    if missing := sorted(StudyDescription.__required_keys__ - description.keys()):
        raise _damaged(storage, f"it has no {missing[0]!r}")
    return cast(StudyDescription, description)


def _migrate(description: dict[str, Any], is_auto: bool) -> None:
    """A study of format 1 keeps the defaults that its models were trained with, so none is trained again."""
    study, defaults = description["study"], {}
    if study.setdefault("max_sentences", 100) == 100:
        defaults["max_sentences"] = 100
    if is_auto and study.get("defaults", {}).get("neighbours") == 32:
        defaults["defaults.neighbours"] = 32
    description |= {"format": FORMAT, "defaults": defaults}


def _damaged(storage: Storage, reason: str) -> InputError:
    return InputError(
        f"{storage.location}/{DESCRIPTION} is damaged ({reason}). Restore it from a copy. Or else run the "
        "study with another --out and --until prepare, copy stages/ there, and run it in full: nothing that "
        "was finished is trained again."
    )


@dataclass(frozen=True)
class Export:
    """A file or folder of a finished stage."""

    manifest: Manifest
    source: str  # its name within the stage

    @property
    def digest(self) -> str:
        return self.manifest.stored(self.source).digest

    def is_whole(self, storage: Storage, name: str) -> bool:
        """Whether the copy at `name` has every file, with the checksum that the stage recorded."""
        if not storage.exists(name):
            return False
        copy = storage.fetch(name)
        for file, entry in self.manifest.files_in(self.source).items():
            path = copy / file.removeprefix(self.source).lstrip("/")
            if not path.is_file() or file_digest(path) != entry["sha256"]:
                return False
        return True

    def copy(self, storage: Storage, name: str) -> None:
        path = storage.fetch(f"{self.manifest.folder}/{self.source}")
        if path.is_file():
            storage.write(name, path.read_bytes())
        else:
            shutil.copytree(path, storage.path(name))
            storage.publish(name)


def update_exports(
    storage: Storage, wanted: dict[str, Export], description: StudyDescription, save: Callable[[], None]
) -> None:
    """Copy what is new or damaged, and remove only what an earlier export wrote.

    Args:
        storage: The study's folder.
        wanted: What should lie at its top, by name.
        description: The study's, whose `exported` is kept up to date.
        save: Writes `description`, so that a copy that is cut short is made again.
    """
    exported = description["exported"]
    stale = [
        name
        for name, export in wanted.items()
        if exported.get(name) != export.digest or not export.is_whole(storage, name)
    ]
    dropped = exported.keys() - wanted.keys()
    if stale or dropped:
        exported |= dict.fromkeys(stale)
        save()
    for name in [*dropped, *stale]:
        storage.delete(name)
    for name in stale:
        wanted[name].copy(storage, name)
    description["exported"] = {name: export.digest for name, export in wanted.items()}
