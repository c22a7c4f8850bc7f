"""Models on the Hugging Face Hub. The library's own settings apply, such as HF_TOKEN and HF_HUB_OFFLINE."""

from pathlib import Path

from huggingface_hub import HfApi, errors, snapshot_download
from huggingface_hub.utils import httpx

from trainables.errors import InputError, RunError
from trainables.model_folder import DESCRIPTION

_ANSWER_SECONDS = 5  # the name may be a mistyped path, so the question is asked once and briefly


class NotOnHubError(InputError):
    """The name may not have been meant for the Hub. The message says what the Hub made of it."""


def download_from_hub(name: str, revision: str | None = None) -> Path:
    """The folder of a repository in the Hub's cache. If the Hub does not answer, an earlier download will do.

    Args:
        name: Such as "owner/model".
        revision: A branch, a tag or a commit. By default, the main branch.
    """
    try:
        info = HfApi().model_info(name, revision=revision, timeout=_ANSWER_SECONDS)
    except errors.HFValidationError as error:
        raise NotOnHubError("that is not a valid name on the Hugging Face Hub") from error
    except errors.RevisionNotFoundError as error:
        raise InputError(f"{name} on the Hugging Face Hub has no revision {revision!r}.") from error
    except errors.RepositoryNotFoundError:
        return _cached(
            name, revision, "the Hugging Face Hub has no such model, or it is private (set HF_TOKEN)"
        )
    except (httpx.HTTPError, errors.OfflineModeIsEnabled) as error:
        return _cached(
            name, revision, f"the Hugging Face Hub cannot be asked for it ({type(error).__name__})"
        )
    if DESCRIPTION not in [file.rfilename for file in info.siblings or ()]:
        raise InputError(f"{name} on the Hugging Face Hub is not a leadsum model: it has no {DESCRIPTION}.")
    try:
        return Path(snapshot_download(name, revision=revision))
    except (httpx.HTTPError, OSError) as error:
        reason = str(error).partition("\n")[0]
        raise RunError(f"The download of {name} from the Hugging Face Hub failed: {reason}") from error


def _cached(name: str, revision: str | None, reason: str) -> Path:
    try:
        return Path(snapshot_download(name, revision=revision, local_files_only=True))
    except errors.LocalEntryNotFoundError as error:
        raise NotOnHubError(reason) from error
