"""A study as MLflow runs: a parent, a child for each stage and a grandchild for each trial."""

import logging
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from orchestrator.search.ledger import Trial
from orchestrator.stages.context import Kind, StudyContext
from orchestrator.stages.routing import ROUTED
from orchestrator.storage.base import SHAREABLE
from orchestrator.storage.results import RESULTS, Results, ScoreSummary
from orchestrator.storage.study_folder import check_ownership
from orchestrator.tracking.mlflow.runs import (
    DESCRIPTION_TAG,
    STUDY_KEY,
    ModelFacts,
    Point,
    Run,
    RunStatus,
    answer_params,
    answer_text,
    best_with_threshold,
    code_version,
    stage_run,
    trial_run,
)
from orchestrator.tracking.mlflow.tracker import Tracker
from orchestrator.tracking.progress import StageState

_REPORT = ("report.html", "tables", "figures")

log = logging.getLogger("leadsum")


class MlflowLogger:
    """A listener to the study's progress, which tells a `Tracker` what MLflow should hold."""

    def __init__(self, tracker: Tracker, context: StudyContext) -> None:
        self._tracker, self._context, study = tracker, context, context.study
        self._corpus_text = study.tracking.corpus_text
        self._stages: dict[str, Run] = {}  # by key
        params = {"seed": study.seed, "sentences": study.length.sentences or "auto"}
        if study.words:
            params["words"] = study.words
        self._study = Run(
            key=STUDY_KEY, name=study.name, params=params, tags=code_version(), started=time.time()
        )
        tracker.sync(self._study)

    def stage_changed(self, stage: StageState) -> None:
        run = stage_run(stage, self._tags("stage"))
        self._stages[run.key] = run
        self._tracker.sync(run)
        # Trials that ran here have been sent one by one. Those of an earlier driver may be missing.
        if stage.done is None or stage.started is None:
            for trial in stage.trials:
                self.trial_changed(stage, trial)

    def trial_changed(self, stage: StageState, trial: Trial) -> None:
        self._tracker.sync(trial_run(stage, trial, self._tags("trial"), self._corpus_text))

    def close(self, status: RunStatus, results: Results | None = None, report: Path | None = None) -> None:
        """End the study's run. With `results`, it gets the answer, the report and the models.

        `report` is a folder that `write_report` has filled, to use in place of the study's own.
        """
        run = replace(self._study, status=status, ended=time.time(), tags=self._tags("study"))
        if results is None:
            self._tracker.sync(run)
            return
        self._tracker.sync(self._with_answer(run, results))
        storage = self._context.storage
        if storage.exists(RESULTS):
            self._tracker.log_artifact(STUDY_KEY, storage.fetch(RESULTS))
        for name in _REPORT if self._corpus_text else (f"{SHAREABLE}/{name}" for name in _REPORT):
            if report or storage.exists(name):
                self._tracker.log_artifact(STUDY_KEY, report / name if report else storage.fetch(name))
        name = self._context.study.tracking.registered_model or results["study"]
        self._register(name, results["recommended"], results)
        if ROUTED in results["systems"] and results["recommended"] != ROUTED:
            self._register(f"{name}-{ROUTED}", ROUTED, results)

    def _with_answer(self, run: Run, results: Results) -> Run:
        runner_up, stages = best_with_threshold(self._context), self._stages.values()
        storage = self._context.storage
        decisions = (
            storage.read_json("decisions.json")["decisions"] if storage.exists("decisions.json") else []
        )
        whole_report = None if self._corpus_text else f"{storage.location}/report.html"
        description = answer_text(results, runner_up, decisions, whole_report)
        return replace(
            run,
            params={**run.params, **answer_params(results, runner_up)},
            params_are_outcome=True,
            children=list(self._stages),
            tags={**run.tags, DESCRIPTION_TAG: description},
            metrics=list(_study_metrics(results)),
            # The stages' times, so that running a finished study again does not lengthen it.
            started=min(stage.started for stage in stages if stage.started),
            ended=max(stage.ended for stage in stages if stage.ended),
        )

    def _register(self, name: str, system: str, results: Results) -> None:
        context, entry = self._context, results["systems"][system]
        scores = {context.manifest(Kind.ASSEMBLE).folder: _named("validation", entry["validation"])}
        if context.has(Kind.TEST):
            scores[context.manifest(Kind.TEST).folder] = _named("test", entry["test"])
        folder = context.storage.fetch(f"models/{system}")
        if not self._corpus_text and self._has_unasked_neighbours(folder):
            log.warning(
                "%s is not registered in MLflow: it holds training summaries, which `auto` used to keep. "
                "Train it without them with --set defaults.neighbours=0, or allow it with "
                "--set tracking.corpus_text=true.",
                system,
            )
            return
        self._tracker.register_model(STUDY_KEY, name, folder, ModelFacts(system, entry["params"], scores))

    def _has_unasked_neighbours(self, folder: Path) -> bool:
        description = check_ownership(self._context.storage, self._context.study.name)
        is_inherited = description is not None and "defaults.neighbours" in description["defaults"]
        return is_inherited and any(folder.glob("**/assets/neighbours"))

    def _tags(self, kind: str) -> dict[str, str]:
        tags = code_version() | {"kind": kind}
        if self._context.has(Kind.PREPARE):
            prepared = self._context.prepared
            splits = ["train", "validation", "test"] if kind == "study" else ["train", "validation"]
            tags |= {f"data.fingerprint.{split}": prepared["fingerprints"][split] for split in splits}
            tags["data.synthetic"] = str(prepared["synthetic"]).lower()
        return tags


def _study_metrics(results: Results) -> Iterator[Point]:
    """The choices that are numbers, so that studies can be sorted by them, and each system's figures."""
    for name, value in results["chosen"].items():
        if isinstance(value, int | float):
            yield f"chosen/{name}", 0, value
    for row in results.get("leaderboard", ()):  # an earlier release's results have none
        if row["train_seconds"]:
            yield f"train_seconds/{row['system']}", 0, row["train_seconds"]
        if row["documents_per_second"]:
            yield f"documents_per_second/{row['system']}", 0, row["documents_per_second"]
    for system, entry in results["systems"].items():
        scores = _named(f"validation/{system}", entry["validation"]) | _named(f"test/{system}", entry["test"])
        for name, score in scores.items():
            yield name, 0, score


def _named(prefix: str, scores: ScoreSummary | None) -> dict[str, float]:
    return {f"{prefix}/{name}": value for name, value in (scores or {}).items() if name != "documents"}
