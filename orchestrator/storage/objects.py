"""The objects under one S3 prefix, by name."""

import math
import os
import shutil
import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from multiprocessing.pool import ThreadPool
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from orchestrator.storage import disk, names
from orchestrator.storage.requests import LostUpload, request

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
            with disk.replacing(path) as file:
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
                if names.is_valid(name):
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
