"""Requests to S3: one client a process, outages waited out, failures put in plain words.

Messages quote only an error's code or class. Its text may hold the endpoint's URL or a key.
"""

import functools
import logging
import os
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

import boto3
import urllib3
from botocore import exceptions
from botocore.config import Config

from trainables.errors import InputError, RunError

OUTAGE_SECONDS = 600.0
LONGEST_PAUSE = 4.0

T = TypeVar("T")
log = logging.getLogger("leadsum")

_FAILURES = (exceptions.BotoCoreError, exceptions.ClientError, urllib3.exceptions.HTTPError)
_BROKEN_CONNECTION = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
)
_creating = threading.Lock()


class Conflict(Exception):
    """A conditional write lost to another writer."""


def request(url: str, call: Callable[[Any], T], patience: float | None = None) -> T:
    """The result of `call(client)`, repeated through an outage of up to `patience` seconds."""
    patience = OUTAGE_SECONDS if patience is None else patience
    deadline, pause, warned = None, 0.25, False
    while True:
        try:
            return call(_client())
        except _FAILURES as error:
            if not _is_outage(error):
                raise _explained(error, url) from None
            reason = _code(error)
        deadline = deadline or time.monotonic() + patience
        if time.monotonic() >= deadline:
            raise RunError(
                f"S3 did not answer for {url} within {patience:.0f} s ({reason}). "
                "Check AWS_ENDPOINT_URL and the network, then run the same command again."
            )
        if pause >= 1 and not warned:
            log.warning("S3 is not answering for %s (%s); trying for up to %.0f s.", url, reason, patience)
            warned = True
        time.sleep(pause)
        pause = min(2 * pause, LONGEST_PAUSE)


def _client() -> Any:
    settings = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
    with _creating:
        return _client_for(os.getpid(), settings)


@functools.lru_cache(maxsize=1)
def _client_for(pid: int, settings: tuple[tuple[str, str], ...]) -> Any:
    """The arguments are the cache's key: a client survives neither a fork nor a change of settings."""
    config = Config(connect_timeout=5, read_timeout=30, retries={"total_max_attempts": 1})
    try:
        return boto3.Session().client("s3", config=config)
    except ValueError:
        raise InputError("AWS_ENDPOINT_URL must be a URL such as http://localhost:8333.") from None


def _code(error: Exception) -> str:
    if isinstance(error, exceptions.ClientError):
        return str(error.response.get("Error", {}).get("Code"))
    return type(error).__name__


def _is_outage(error: Exception) -> bool:
    if isinstance(error, exceptions.ClientError):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        return status in (408, 429, 500, 502, 503, 504) or _code(error) == "RequestTimeout"
    return isinstance(error, _BROKEN_CONNECTION)


def _explained(error: Exception, url: str) -> Exception:
    match code := _code(error):
        case "NoSuchKey" | "404":
            return FileNotFoundError(f"No such file: {url}")
        case "PreconditionFailed" | "ConditionalRequestConflict":
            return Conflict(url)
        case "NoSuchBucket" | "InvalidBucketName" | "ParamValidationError":
            return InputError(f"The bucket must exist, but that of {url} does not ({code}).")
        case "NoCredentialsError" | "PartialCredentialsError" | "ProfileNotFound":
            return InputError(
                f"{url} needs AWS credentials, but none were found ({code}). Set AWS_ACCESS_KEY_ID and "
                "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the machine a role."
            )
        case "AccessDenied" | "403" | "InvalidAccessKeyId" | "SignatureDoesNotMatch":
            return InputError(f"The AWS credentials must give access to {url}, but S3 answered {code}.")
        case "XAmzContentSHA256Mismatch" | "MissingContentLength" | "NotImplemented" | "InvalidArgument":
            return RunError(
                f"S3 refused a request for {url} ({code}). If the server is not AWS, it may not know boto3's "
                "checksums: set AWS_REQUEST_CHECKSUM_CALCULATION=when_required on every node."
            )
    return RunError(f"S3 refused a request for {url} ({code}).")
