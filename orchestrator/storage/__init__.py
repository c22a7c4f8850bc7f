"""Where a study lives: a local folder or an S3 prefix, behind one interface."""

from orchestrator.storage.base import Storage
from orchestrator.storage.locations import localize, open_storage

__all__ = ["Storage", "localize", "open_storage"]
