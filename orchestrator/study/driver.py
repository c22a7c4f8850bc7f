"""One run of a planned study, from taking its folder's lock to its results.

The driver prepares the corpus, has the executor run the jobs, and copies the outputs to the folder's top.
That folder is the only state there is, so the driver can be killed at any moment, and the same call goes on.
"""

import functools
import logging
import os
import time

import loky

from orchestrator.report.card import write_model_card
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Sizes
from orchestrator.stages.jobs import WorkerContext
from orchestrator.storage import Storage
from orchestrator.storage.corpora import warn_of_copies, warn_of_skipped, warn_of_unread
from orchestrator.storage.manifests import code_digest
from orchestrator.storage.results import RESULTS, PartialResults, Results
from orchestrator.storage.study_folder import StudyDescription, claim, describe, update_exports
from orchestrator.study.inputs import copy_files, find_revisions
from orchestrator.study.plan import StudyPlan
from orchestrator.study.scheduler import Executor, StageScheduler
from orchestrator.study.training_documents import RECORD, check_held_out, write_records
from orchestrator.timing.budget import TimeBudget
from orchestrator.tracking.display import display
from orchestrator.tracking.mlflow.destination import Destination
from orchestrator.tracking.mlflow.logger import MlflowLogger
from orchestrator.tracking.mlflow.moved import make_servable
from orchestrator.tracking.mlflow.tracker import Tracker
from orchestrator.tracking.optuna_logger import logging_to_optuna
from orchestrator.tracking.progress import Progress, StageState, keeping_status
from orchestrator.wording import duration
from trainables.model_folder import CARD

_EARLY_SHARE = 0.25  # of a run's time. If more is left at its end, the user is told why.

log = logging.getLogger("leadsum")


def drive(plan: StudyPlan, storage: Storage, executor: Executor, began: float) -> Results | PartialResults:
    """Run the stages that the folder lacks, while the terminal, `status.json`, MLflow and Optuna follow.

    Args:
        plan: The study and its stages.
        storage: Its folder.
        executor: What runs its jobs.
        began: When the run's time started, in seconds since the epoch.
    """
    study = plan.study
    uri = study.tracking.uri or os.environ.get("MLFLOW_TRACKING_URI") or None
    Destination(storage, uri)  # which refuses a URI that cannot be used
    revisions = find_revisions(plan.spaces.values())
    with storage.lock():
        description = claim(storage, study)
        copies = copy_files(storage, revisions)
        worker = WorkerContext(storage=storage, plugins=plan.plugins, revisions=revisions, copies=copies)
        worker.trust_plugins()
        context = StudyContext(study=study, worker=worker, mapper=executor.mapper)
        states = {s.name: StageState(name=s.name, planned=s.planned_trials) for s in plan.stages}
        deadline = began + study.seconds if study.seconds else None
        progress = Progress(states, parallelism=loky.cpu_count(), deadline=deadline)
        executor.report_to(progress)

        title = f"{study.name}, on synthetic data" if plan.source is None else study.name
        log.info("Study %s, in %s", title, storage.location)
        experiment = study.tracking.experiment or study.name
        tracker = Tracker(storage, study_id=description["id"], experiment=experiment, uri=uri)
        with keeping_status(storage, progress), display(progress, title), tracker:
            progress.listeners.append(logger := MlflowLogger(tracker, context))
            try:
                with logging_to_optuna(storage, plan.stages, progress):
                    _run_stages(plan, context, progress, executor)
                    records = {name: state.record() for name, state in states.items()}
                    results: Results | None = None
                    if report := context.done.get("report"):
                        results = report.result | {"stages": records}
                        _export(plan, context, description, results)
            except BaseException as error:
                logger.close("FAILED" if isinstance(error, Exception) else "KILLED")
                raise
            logger.close("FINISHED", results)
    return results or PartialResults(study=study.name, stages=records)


def _run_stages(plan: StudyPlan, context: StudyContext, progress: Progress, executor: Executor) -> None:
    """The corpus is prepared first, since the cost of every other stage depends on its size."""
    prepare, *stages = plan.stages
    StageScheduler([prepare], context, progress).advance()
    _log_corpus(context)
    check_held_out(context)
    costs, budget = plan.costs(Sizes.of_corpus(context.corpus())), None
    for stage in stages:
        progress.stages[stage.name].estimate = stage.cost(costs).seconds
    if progress.deadline:
        budget = TimeBudget(plan.stages, costs, progress.stages, progress.deadline, executor.slots)

    scheduler = StageScheduler(stages, context, progress, budget)
    scheduler.advance()
    if scheduler.needs_workers:
        executor.execute(scheduler)
    executor.close()
    scheduler.advance(workers_released=True)
    _warn_of_other_code(context)
    _explain_early_end(context, progress)


def _log_corpus(context: StudyContext) -> None:
    prepared, corpus = context.prepared, context.corpus()
    warn_of_skipped(prepared["skipped"])
    counts = ", ".join(f"{count:,} {split}" for split, count in prepared["documents"].items())
    carved = f" (seeded splits for {', '.join(prepared['carved'])})" if prepared["carved"] else ""
    log.info("Documents: %s%s", counts, carved)
    warn_of_copies(corpus)
    warn_of_unread(corpus)


def _explain_early_end(context: StudyContext, progress: Progress) -> None:
    seconds, left = context.study.seconds or 0, (progress.deadline or 0) - time.time()
    is_exhausted = "report" in context.done and not any("time" in m.result for m in context.done.values())
    if is_exhausted and left > _EARLY_SHARE * seconds:
        log.info(
            "The run ends %s early, since every search has had all its trials or has stopped improving.",
            duration(left),
        )


def _warn_of_other_code(context: StudyContext) -> None:
    """A key cannot tell that leadsum was upgraded or edited, so the user is told what was kept."""
    if kept := [name for name, manifest in context.done.items() if manifest.code != code_digest()]:
        log.warning(
            "Other code than this leadsum's made these stages, and they were kept: %s. "
            "To make one again, delete its folder in %s/stages.",
            ", ".join(kept),
            context.storage.location,
        )


def _export(plan: StudyPlan, context: StudyContext, description: StudyDescription, results: Results) -> None:
    """Copy what the stages export to the top of the folder, and write `results.json` beside it."""
    storage = context.storage
    save = functools.partial(describe, storage, description, context.study)
    # Of two stages that export one name, the later wins, as a refitted model does over the first.
    wanted = {name: export for stage in plan.stages for name, export in stage.exports(context).items()}
    update_exports(storage, wanted, description, save)

    is_new = description["stages"].get("report") != context.done["report"].folder
    for system in results["systems"]:
        folder = f"models/{system}"
        # A user may edit a card, so it is replaced only when there are new results.
        if storage.exists(folder) and (is_new or not storage.exists(f"{folder}/{CARD}")):
            write_model_card(storage.fetch(folder), system, results, context.study.data)
            storage.publish(folder)
    models = [name.removeprefix("models/") for name in wanted if name.startswith("models/")]
    if is_new or not all(storage.exists(f"models/{name}/{RECORD}") for name in models):
        write_records(context, plan.source, models)
    for name in models:
        make_servable(storage, f"models/{name}")

    storage.write_json(RESULTS, results)
    description["stages"] = {name: manifest.folder for name, manifest in context.done.items()}
    save()
