"""Who holds a study's lock."""

import json
import os
import socket
import time
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from trainables.errors import InputError


@dataclass(frozen=True, kw_only=True)
class Holder:
    host: str = "an unknown host"
    pid: int = 0
    since: str = "an unknown time"
    process_table: str = ""
    token: str = ""
    beat: int = 0

    @classmethod
    def this_process(cls) -> Self:
        return cls(
            host=socket.gethostname(),
            pid=os.getpid(),
            since=time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime()),
            process_table=_process_table(),
            token=uuid.uuid4().hex,
        )

    @classmethod
    def decode(cls, data: bytes) -> Self:
        try:
            return cls(**json.loads(data))
        except (ValueError, TypeError):
            return cls()

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    def is_known_dead(self) -> bool:
        if self.process_table != _process_table():
            return False
        try:
            os.kill(self.pid, 0)
        except OSError as error:
            return isinstance(error, ProcessLookupError)
        return _is_zombie(self.pid)

    def refusal(self, location: str) -> InputError:
        return InputError(
            f"A study has one driver at a time, but {location} is in use by process {self.pid} on "
            f"{self.host}, since {self.since}. Wait for it, stop it, or choose another --out."
        )


def _is_zombie(pid: int) -> bool:
    """Dead, but not yet collected by its parent."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return False


def _process_table() -> str:
    """Equal for two processes only if they see the same pids: containers can share a host name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {Path('/proc/self/ns/pid').readlink()}"
    except OSError:
        return socket.gethostname()
