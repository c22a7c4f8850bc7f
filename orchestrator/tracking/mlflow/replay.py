"""Making a study's own database fit to be looked at, where no driver has left it so."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.stages.context import StudyContext
from orchestrator.stages.kinds import Kind
from orchestrator.storage import Storage, open_storage
from orchestrator.storage.names import TRACKING_ARTIFACTS, TRACKING_DATABASE
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.errors import reading
from orchestrator.tracking.mlflow.run import DESCRIPTION_TAG
from orchestrator.tracking.mlflow.settings import configure_mlflow
from orchestrator.tracking.mlflow.tracker import Tracker
from orchestrator.tracking.mlflow_logger import MlflowLogger
from orchestrator.tracking.progress import Progress, StageState

log = logging.getLogger("leadsum")


@contextmanager
def writable(storage: Storage) -> Iterator[Storage]:
    """Where MLflow can open the study's database: the study's folder or, if that is read-only, a copy."""
    paths = (storage.path(""), storage.path(TRACKING_DATABASE))
    if not storage.is_local or all(os.access(path, os.W_OK) for path in paths if path.exists()):
        yield storage
        return
    log.warning(
        "%s is read-only, so MLflow shows a copy. What you change in it is not kept.", storage.location
    )
    with tempfile.TemporaryDirectory(prefix="leadsum-ui-") as scratch:
        for name in filter(storage.exists, [TRACKING_DATABASE, *storage.list(TRACKING_ARTIFACTS)]):
            Path(scratch, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(storage.path(name), Path(scratch, name))
        yield open_storage(scratch)


def holds_answer(home: Storage, study_id: str) -> bool:
    """Whether the database in `home` has the study's run with its results. A damaged one is started anew."""
    configure_mlflow()
    from orchestrator.tracking.mlflow.address import find_study_run

    destination = Destination(home, None)
    with reading(destination):
        destination.mend()
        run = find_study_run(destination, study_id)
    return run is not None and DESCRIPTION_TAG in run.data.tags


def replay(context: StudyContext, study_id: str, home: Storage, report: Path) -> None:
    """Write the runs and the models of a finished study, from its stages, into the database in `home`.

    `report` is a folder that `write_report` has filled.
    """
    log.info("Writing the study's runs to MLflow, from its stages.")
    experiment = context.study.tracking.experiment or context.study.name
    with Tracker(home, study_id=study_id, experiment=experiment, uri=None) as tracker:
        logger = MlflowLogger(tracker, context)
        progress = Progress({name: StageState(name=name) for name in context.done}, listeners=[logger])
        for name, done in context.done.items():
            progress.finished(name, done)
        logger.close("FINISHED", context.manifest(Kind.REPORT).result, report)
