"""Which database or server a study is tracked in, and where its artifacts go."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from orchestrator.storage import Storage
from orchestrator.storage.names import TRACKING_ARTIFACTS, TRACKING_DATABASE
from orchestrator.storage.redaction import redact
from orchestrator.tracking.mlflow.database import (
    DATABASES,
    check_schema,
    open_database,
    replace_if_damaged,
    scheme,
    study_database,
)
from trainables.errors import InputError

if TYPE_CHECKING:
    from mlflow import MlflowClient

_SERVERS = ("http", "https", "databricks")


@dataclass(frozen=True, repr=False)
class Destination:
    storage: Storage
    uri: str | None  # None for the database in the study's own folder

    def __post_init__(self) -> None:
        if self.uri and self._scheme not in DATABASES + _SERVERS:
            raise InputError(
                "A tracking URI must name a server (http://, https://, databricks) or a database "
                f"(sqlite:///, postgresql://), but got {redact(self.uri)!r}."
            )

    def __str__(self) -> str:
        return redact(self.uri) if self.uri else str(self.storage.path(TRACKING_DATABASE))

    @property
    def is_server(self) -> bool:
        return self._scheme in _SERVERS

    @property
    def is_databricks(self) -> bool:
        return self._scheme == "databricks"

    @property
    def artifacts(self) -> str | None:
        """The URI that artifacts go under, or None to leave the choice to the server."""
        if self.is_databricks:
            return None
        if self.uri and not self.storage.is_local:
            return f"{self.storage.location}/{TRACKING_ARTIFACTS}"
        return None if self.is_server else self.storage.path(TRACKING_ARTIFACTS).as_uri()

    def mend(self) -> None:
        """Start the study's own database anew if it is damaged. The caller then writes every run again."""
        if not self.uri:
            replace_if_damaged(self.storage.path(TRACKING_DATABASE), str(self.artifacts))

    def open(self) -> str:
        """The URI to give MLflow, once the study's own database, if that is the one, is ready."""
        if self.uri and not self._names_own_database():
            return self.uri
        return open_database(self.storage.path(TRACKING_DATABASE), str(self.artifacts))

    def check(self) -> None:
        """Refuse a database that is not the study's own, if MLflow would migrate it."""
        if self.uri and not self._names_own_database():
            for uri in {self.uri, self.registry()}:
                check_schema(uri)

    def registry(self) -> str:
        """The URI of the model registry. It lies with the runs, but Databricks has two to choose from."""
        if self.is_databricks:
            from orchestrator.tracking.mlflow.databricks import registry_uri

            return registry_uri(self.open())
        return self.open()

    def client(self) -> "MlflowClient":
        from mlflow import MlflowClient

        self.check()
        return MlflowClient(self.open(), registry_uri=self.registry())

    def _names_own_database(self) -> bool:
        named = study_database(self.uri or "") if self.storage.is_local else None
        return named is not None and named.resolve() == self.storage.path(TRACKING_DATABASE).resolve()

    @property
    def _scheme(self) -> str:
        return scheme(self.uri or "")
