"""JOINED: Requests to S3: one client a process, outages waited out, failures put in plain words.

Messages quote only an error's code or class. Its text may hold the endpoint's URL or a key.

The objects under one S3 prefix, by name.
"""

import functools
import logging
import math
import os
import shutil
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import boto3
import urllib3
from botocore import exceptions
from botocore.config import Config
from urllib3.util.ssl_match_hostname import CertificateError

from orchestrator.storage import base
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
# What a handshake ends in when the two sides are set up differently. Other TLS errors are broken connections.
_TLS_MISMATCHES = (
    "CERTIFICATE",
    "UNKNOWN_CA",
    "VERSION",
    "UNSUPPORTED",
    "HANDSHAKE",
    "RECORD_LAYER",
    "PEM",
    "NAME",
)
_creating = threading.Lock()


class Conflict(Exception):
    """A conditional write lost to another writer."""


class LostUpload(RunError):
    """The server does not know an upload in parts that it began."""


def request(url: str, call: Callable[[Any], T], patience: float | None = None) -> T:
    """The result of `call(client)`, repeated through an outage of up to `patience` seconds."""
    patience = OUTAGE_SECONDS if patience is None else patience
    deadline, pause, warned = None, 0.25, False
    while True:
        try:
            return call(_client())
        except _FAILURES as error:
            if mistake := _mistake(error):
                raise InputError(f"Cannot connect to S3 for {url}: {mistake}") from None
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


def _mistake(error: Exception) -> str | None:
    """The setting at fault, if a connection failed in a way that waiting cannot mend."""
    if not isinstance(error, _BROKEN_CONNECTION):
        return None
    for cause in _causes(error):
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = cause.verify_message.partition(",")[0]  # the rest names the host
            return (
                f"its certificate was refused ({reason}). Check AWS_ENDPOINT_URL, "
                "or name the certificate of the authority that signed it in AWS_CA_BUNDLE."
            )
        if isinstance(cause, ssl.SSLError):
            reason = getattr(cause, "reason", None) or ""
            if any(word in reason for word in _TLS_MISMATCHES):
                return f"TLS failed ({reason}). Check AWS_CA_BUNDLE, and the scheme of AWS_ENDPOINT_URL."
        elif isinstance(error, exceptions.SSLError) and isinstance(
            cause, FileNotFoundError | PermissionError
        ):
            return f"the file that AWS_CA_BUNDLE names cannot be read ({cause.strerror})."
        elif isinstance(cause, CertificateError):
            return "its certificate is for another host. Check AWS_ENDPOINT_URL."
        elif str(cause).startswith(("Tunnel connection failed: 403", "Tunnel connection failed: 407")):
            return "the proxy refuses it. Check HTTPS_PROXY, with its login, and NO_PROXY."
        elif type(error) is exceptions.HTTPClientError and isinstance(cause, ValueError):
            return (
                "no valid request can be made. Look for a stray character in the AWS keys and the endpoint."
            )
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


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
        case "NoSuchUpload":
            return LostUpload(f"S3 lost the upload of {url}. Run the same command again.")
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


PART_SIZE = 8 << 20  # boto3's: from this size on, a file goes up in parts
_MOST_PARTS = 10_000  # S3's limit
_PARTS_AT_ONCE = 8


class Version(NamedTuple):
    etag: str
    size: int


@dataclass(frozen=True)
class Objects:
    bucket: str
    prefix: str
    patience: float | None = None

    def url(self, name: str = "") -> str:
        return f"s3://{self.bucket}/{self._key(name)}".removesuffix("/")

    def check_access(self) -> None:
        self._call("list_objects_v2", "", Prefix=self._folder(""), MaxKeys=1)

    def get(self, name: str) -> tuple[bytes, str]:
        """An object's content and its ETag."""

        def call(client: Any) -> tuple[bytes, str]:
            response = client.get_object(Bucket=self.bucket, Key=self._key(name))
            return response["Body"].read(), response["ETag"]

        return request(self.url(name), call, self.patience)

    def put(self, name: str, data: bytes, **conditions: str) -> str:
        """Store an object and return its ETag."""
        return self._call("put_object", name, Key=self._key(name), Body=data, **conditions)["ETag"]

    def download(self, name: str, path: Path) -> str:
        def call(client: Any) -> str:
            response = client.get_object(Bucket=self.bucket, Key=self._key(name))
            with base.replacing(path) as file:
                shutil.copyfileobj(response["Body"], file, 1 << 20)
            return response["ETag"]

        return request(self.url(name), call, self.patience)

    def upload(self, name: str, path: Path) -> str:
        with path.open("rb") as file:
            return self.put_file(name, file)

    def put_file(self, name: str, file: BinaryIO) -> str:
        """Store an object of any size, where one PUT takes at most 5 GB, and return its ETag."""
        if (size := file.seek(0, os.SEEK_END)) < PART_SIZE:
            file.seek(0)
            return self.put(name, file.read())
        with suppress(LostUpload):  # a server that restarts may forget the parts
            return self._put_in_parts(name, file, size)
        return self._put_in_parts(name, file, size)

    def delete(self, name: str) -> None:
        self._call("delete_object", name, Key=self._key(name))

    def below(self, folder: str) -> dict[str, Version]:
        """Every object below a folder, except folder markers and keys that no file could be named."""
        found, page_token = {}, dict[str, str]()
        while True:
            page = self._call("list_objects_v2", folder, Prefix=self._folder(folder), **page_token)
            for entry in page.get("Contents", []):
                name = entry["Key"].removeprefix(self._folder(""))
                if base.is_valid(name):
                    found[name] = Version(entry["ETag"], entry["Size"])
            if not page["IsTruncated"]:
                return dict(sorted(found.items()))
            page_token = {"ContinuationToken": page["NextContinuationToken"]}

    def at(self, name: str) -> dict[str, Version]:
        """The objects below `name` if it is a folder, or else the object `name`, if there is one."""
        if (found := self.below(name)) or not name:
            return found
        try:
            head = self._call("head_object", name, Key=self._key(name))
        except FileNotFoundError:
            return {}
        # Some servers answer for an empty folder as if it were an object.
        is_folder = "directory" in head.get("ContentType", "")
        return {} if is_folder else {name: Version(head["ETag"], head["ContentLength"])}

    def _put_in_parts(self, name: str, file: BinaryIO, size: int) -> str:
        """Each part waits out an outage by itself.

        boto3's transfer manager drops all parts when one fails, and its threads would hold up Ctrl-C.
        """
        step, reading = max(PART_SIZE, math.ceil(size / _MOST_PARTS)), threading.Lock()
        setting = request(self.url(name), lambda client: client.meta.config.request_checksum_calculation)
        checksum = {"ChecksumAlgorithm": "CRC32"} if setting == "when_supported" else {}
        upload = {"Key": self._key(name)}
        upload["UploadId"] = self._call("create_multipart_upload", name, **upload, **checksum)["UploadId"]

        def send(start: int) -> dict[str, object]:
            with reading:
                file.seek(start)
                data = file.read(step)
            part = {"PartNumber": start // step + 1}
            sent = self._call("upload_part", name, Body=data, **part, **upload, **checksum)
            return part | {field: sent[field] for field in ("ETag", "ChecksumCRC32") if field in sent}

        try:
            with ThreadPool(_PARTS_AT_ONCE) as pool:
                parts = {"Parts": list(pool.imap(send, range(0, size, step)))}
            return self._call("complete_multipart_upload", name, MultipartUpload=parts, **upload)["ETag"]
        except BaseException:
            with suppress(Exception):  # S3 keeps, and charges for, the parts of an upload left open
                replace(self, patience=0)._call("abort_multipart_upload", name, **upload)
            raise

    def _call(self, operation: str, name: str, **arguments: object) -> Any:
        def call(client: Any) -> Any:
            return getattr(client, operation)(Bucket=self.bucket, **arguments)

        return request(self.url(name), call, self.patience)

    def _key(self, name: str) -> str:
        return "/".join(filter(None, (self.prefix, name)))

    def _folder(self, name: str) -> str:
        return f"{key}/" if (key := self._key(name)) else ""
