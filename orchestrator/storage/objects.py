"""The objects under one S3 prefix, by name."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from orchestrator.storage import disk, names
from orchestrator.storage.requests import request

PART_SIZE = 8 << 20  # boto3's: from this size on, its managed transfer sends a file in parts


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
        return self.put_in_parts(name, lambda: path.open("rb"))

    def put_in_parts(self, name: str, open_file: Callable[[], BinaryIO]) -> str:
        """Store an object of any size, where one PUT takes at most 5 GB, and return its ETag."""

        def call(client: Any) -> str:
            with open_file() as file:
                client.upload_fileobj(file, self.bucket, self._key(name))
            return client.head_object(Bucket=self.bucket, Key=self._key(name))["ETag"]

        return request(self.url(name), call, self.patience)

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

    def _call(self, operation: str, name: str, **arguments: object) -> Any:
        def call(client: Any) -> Any:
            return getattr(client, operation)(Bucket=self.bucket, **arguments)

        return request(self.url(name), call, self.patience)

    def _key(self, name: str) -> str:
        return "/".join(filter(None, (self.prefix, name)))

    def _folder(self, name: str) -> str:
        return f"{key}/" if (key := self._key(name)) else ""
