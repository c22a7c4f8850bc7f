"""Requests to S3, which wait out an outage and fail at once, in plain words, on a wrong setting.

botocore's own retries are off: they count attempts where an outage is a length of time, and repeat a
refused certificate too. Messages quote only an error's code or class, since its text may hold the
endpoint's URL or a key.
"""

import functools
import logging
import math
import os
import re
import shutil
import ssl
import threading
import time
from collections.abc import Callable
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

from orchestrator.storage.base import is_valid, replacing
from trainables.errors import InputError, RunError

OUTAGE_SECONDS = 600.0
_LONGEST_PAUSE_SECONDS = 4.0
_PART_SIZE = 8 << 20  # boto3's: from this size on, a file goes up in parts
_MOST_PARTS = 10_000  # S3's limit
_PARTS_AT_ONCE = 8

_BROKEN_CONNECTION = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    urllib3.exceptions.HTTPError,
)
# What a handshake ends in when the two sides are set up differently. Other TLS errors are broken connections.
_TLS_MISMATCH = re.compile("CERTIFICATE|UNKNOWN_CA|VERSION|UNSUPPORTED|HANDSHAKE|RECORD_LAYER|PEM|NAME")

T = TypeVar("T")
log = logging.getLogger("leadsum")
_creating_client = threading.Lock()


class Conflict(Exception):
    """A conditional write lost to another writer."""


class _LostUpload(RunError):
    """The server does not know an upload in parts that it began."""


class Version(NamedTuple):
    etag: str
    size: int


@dataclass(frozen=True)
class Objects:
    """The objects under one S3 prefix, by name. Methods that transfer one return its ETag."""

    bucket: str
    prefix: str
    retry_seconds: float | None = None  # how long an outage is waited out; by default, OUTAGE_SECONDS

    def url(self, name: str = "") -> str:
        return f"s3://{self.bucket}/{self._key(name)}".removesuffix("/")

    def check_access(self) -> None:
        self._request(
            "", lambda s3: s3.list_objects_v2(Bucket=self.bucket, Prefix=self._folder(""), MaxKeys=1)
        )

    def get(self, name: str) -> tuple[bytes, str]:
        """An object's content and its ETag."""

        def read(s3: Any) -> tuple[bytes, str]:
            response = s3.get_object(Bucket=self.bucket, Key=self._key(name))
            return response["Body"].read(), response["ETag"]

        return self._request(name, read)

    def download(self, name: str, path: Path) -> str:
        def copy(s3: Any) -> str:
            response = s3.get_object(Bucket=self.bucket, Key=self._key(name))
            with replacing(path) as file:
                shutil.copyfileobj(response["Body"], file, 1 << 20)
            return response["ETag"]

        return self._request(name, copy)

    def put(self, name: str, data: bytes, **conditions: str) -> str:
        return self._call("put_object", name, Body=data, **conditions)["ETag"]

    def upload(self, name: str, path: Path) -> str:
        with path.open("rb") as file:
            return self.put_file(name, file)

    def put_file(self, name: str, file: BinaryIO) -> str:
        """Store an object of any size, where one PUT takes at most 5 GB."""
        if (size := file.seek(0, os.SEEK_END)) < _PART_SIZE:
            file.seek(0)
            return self.put(name, file.read())
        with suppress(_LostUpload):  # a server that restarts may forget the parts
            return self._put_in_parts(name, file, size)
        return self._put_in_parts(name, file, size)

    def delete(self, name: str) -> None:
        self._call("delete_object", name)

    def below(self, folder: str) -> dict[str, Version]:
        """Every object below a folder, except folder markers and keys that no file could be named."""
        return {name: version for name, version in self.keys(folder).items() if is_valid(name)}

    def keys(self, folder: str, most: int | None = None) -> dict[str, Version]:
        """The objects below a folder, whatever their names, in order. By default, all of them."""

        def read_pages(s3: Any) -> list[Any]:
            pages = s3.get_paginator("list_objects_v2").paginate(
                Bucket=self.bucket, Prefix=self._folder(folder), PaginationConfig={"MaxItems": most}
            )
            return [entry for page in pages for entry in page.get("Contents", [])]

        named = {
            entry["Key"].removeprefix(self._folder("")): entry for entry in self._request(folder, read_pages)
        }
        return {name: Version(entry["ETag"], entry["Size"]) for name, entry in sorted(named.items())}

    def at(self, name: str) -> dict[str, Version]:
        """The objects below `name` if it is a folder, or else the object `name`, if there is one."""
        if (found := self.below(name)) or not name:
            return found
        try:
            head = self._call("head_object", name)
        except FileNotFoundError:
            return {}
        # Some servers answer for an empty folder as if it were an object.
        is_folder = "directory" in head.get("ContentType", "")
        return {} if is_folder else {name: Version(head["ETag"], head["ContentLength"])}

    def _put_in_parts(self, name: str, file: BinaryIO, size: int) -> str:
        """Each part waits out an outage by itself.

        boto3's transfer manager gives no ETag, drops every part when one fails, and holds up Ctrl-C until
        its threads end.
        """
        step, reading = max(_PART_SIZE, math.ceil(size / _MOST_PARTS)), threading.Lock()
        setting = self._request(name, lambda s3: s3.meta.config.request_checksum_calculation)
        checksum = {"ChecksumAlgorithm": "CRC32"} if setting == "when_supported" else {}
        upload = {"UploadId": self._call("create_multipart_upload", name, **checksum)["UploadId"]}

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
                replace(self, retry_seconds=0)._call("abort_multipart_upload", name, **upload)
            raise

    def _call(self, operation: str, name: str, **arguments: object) -> Any:
        """An operation of boto3's client on one object."""
        key = self._key(name)
        return self._request(
            name, lambda s3: getattr(s3, operation)(Bucket=self.bucket, Key=key, **arguments)
        )

    def _request(self, name: str, call: Callable[[Any], T]) -> T:
        """The result of `call(client)`, which is repeated for as long as an outage may last."""
        url, limit = self.url(name), OUTAGE_SECONDS if self.retry_seconds is None else self.retry_seconds
        deadline, pause = None, 0.25
        while True:
            try:
                return call(_client())
            except (exceptions.BotoCoreError, exceptions.ClientError, urllib3.exceptions.HTTPError) as error:
                if mistake := _wrong_setting(error):
                    raise InputError(f"Cannot connect to S3 for {url}: {mistake}") from None
                if not _is_outage(error):
                    raise _explained(error, url) from None
                reason = _code(error)
            deadline = deadline or time.monotonic() + limit
            if time.monotonic() >= deadline:
                raise RunError(
                    f"S3 did not answer for {url} within {limit:.0f} s ({reason}). "
                    "Check AWS_ENDPOINT_URL and the network, then run the same command again."
                )
            if pause == 1:  # the third failure in a row
                log.warning("S3 is not answering for %s (%s); trying for up to %.0f s.", url, reason, limit)
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _key(self, name: str) -> str:
        return "/".join(filter(None, (self.prefix, name)))

    def _folder(self, name: str) -> str:
        return f"{key}/" if (key := self._key(name)) else ""


def _client() -> Any:
    settings = tuple(sorted(item for item in os.environ.items() if item[0].startswith("AWS_")))
    with _creating_client:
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


def _wrong_setting(error: Exception) -> str | None:
    """The setting at fault, if a connection failed in a way that waiting cannot mend."""
    cause: BaseException | None = error if isinstance(error, _BROKEN_CONNECTION) else None
    while cause is not None:
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = cause.verify_message.partition(",")[0]  # the rest names the host
            return (
                f"its certificate was refused ({reason}). Check AWS_ENDPOINT_URL, "
                "or name the certificate of the authority that signed it in AWS_CA_BUNDLE."
            )
        if isinstance(cause, ssl.SSLError) and _TLS_MISMATCH.search(getattr(cause, "reason", None) or ""):
            return f"TLS failed ({cause.reason}). Check AWS_CA_BUNDLE, and the scheme of AWS_ENDPOINT_URL."
        if isinstance(error, exceptions.SSLError) and isinstance(cause, FileNotFoundError | PermissionError):
            return f"the file that AWS_CA_BUNDLE names cannot be read ({cause.strerror})."
        if isinstance(cause, CertificateError):
            return "its certificate is for another host. Check AWS_ENDPOINT_URL."
        if str(cause).startswith(("Tunnel connection failed: 403", "Tunnel connection failed: 407")):
            return "the proxy refuses it. Check HTTPS_PROXY, with its login, and NO_PROXY."
        if type(error) is exceptions.HTTPClientError and isinstance(cause, ValueError):
            return (
                "no valid request can be made. Look for a stray character in the AWS keys and the endpoint."
            )
        cause = cause.__cause__ or cause.__context__
    return None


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
            return _LostUpload(f"S3 lost the upload of {url}. Run the same command again.")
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
