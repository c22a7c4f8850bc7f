"""A study as MLflow runs: a parent, a child for each stage and a grandchild for each trial."""

import functools
import importlib.metadata
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from orchestrator.artifacts.code import ROOT, code_digest
from orchestrator.artifacts.results import Results
from orchestrator.search.ledger import Trial
from orchestrator.stages.context import StudyContext
from orchestrator.stages.kinds import Kind
from orchestrator.tracking.mlflow import Run, Tracker
from orchestrator.tracking.progress import StageState

STUDY = "study"
_STATUSES: dict[str, Any] = {
    "running": "RUNNING",
    "complete": "FINISHED",
    "pruned": "FINISHED",
    "failed": "FAILED",
}


class MlflowLogger:
    def __init__(self, tracker: Tracker, context: StudyContext) -> None:
        self._tracker, self._context, study = tracker, context, context.study
        params = {"seed": study.seed, "sentences": study.sentences}
        self._parent = Run(
            key=STUDY, name=study.name, params=params, tags=code_version(), started=time.time()
        )
        tracker.sync(self._parent)

    def stage_changed(self, stage: StageState) -> None:
        assert stage.folder is not None
        run = Run(
            key=stage.folder, name=stage.name, parent=STUDY, tags=self._tags("stage"), started=stage.started
        )
        if done := stage.done:
            winner = done.result.get("kept", [{}])[0].get("sampled", {})
            params = {f"best.{name}": value for name, value in winner.items()}
            ended = done.started + done.seconds
            run = replace(run, params=params, metrics=[*_stage_metrics(stage)], status="FINISHED")
            run = replace(run, started=done.started, ended=ended)
        self._tracker.sync(run)
        for trial in stage.trials if not done or done.cached or not stage.started else ():
            self.trial_changed(stage, trial)

    def trial_changed(self, stage: StageState, trial: Trial) -> None:
        curves = [
            (name, int(metrics["step"]), value)
            for metrics in trial.history
            for name, value in metrics.items()
            if name not in ("step", "steps")
        ]
        best = [("best_score", 0, trial.score)] if trial.has_model else []
        tags = self._tags("trial") | {"stage": stage.name, "state": trial.state}
        self._tracker.sync(
            Run(
                key=f"{stage.folder}/{trial.number}",
                name=f"{stage.name}/{trial.number}",
                parent=stage.folder,
                params=trial.params | {"seed": trial.seed},
                tags=tags | ({"error": trial.error} if trial.error else {}),
                metrics=curves + best,
                status=_STATUSES[trial.state],
                started=trial.started,
                ended=trial.ended,
            )
        )

    def close(self, status: Any, results: Results | None = None) -> None:
        run = replace(self._parent, status=status, ended=time.time(), tags=self._tags("study"))
        if results is None:
            self._tracker.sync(run)
            return
        chosen = {name: value for name, value in results["chosen"].items() if value is not None}
        params = {**run.params, **chosen, "recommended": results["recommended"]}
        self._tracker.sync(replace(run, params=params, metrics=[*_study_metrics(results)]))
        storage = self._context.storage
        for name in ("results.json", "report.html"):
            self._tracker.log_artifact(STUDY, storage.fetch(name))
        for system in {results["recommended"], "lead_classify_sum"} & results["systems"].keys():
            name = results["study"] if system == results["recommended"] else f"{results['study']}-{system}"
            self._tracker.register_model(STUDY, name, storage.fetch(f"models/{system}"))

    def _tags(self, kind: str) -> dict[str, str]:
        tags = code_version() | {"kind": kind}
        if prepared := self._context.done.get(Kind.PREPARE):
            splits = ("train", "validation", "test")[: 3 if kind == "study" else 2]
            tags |= {f"data.fingerprint.{split}": prepared.result["fingerprints"][split] for split in splits}
            tags["data.synthetic"] = str(prepared.result["synthetic"]).lower()
        return tags


@functools.cache
def code_version() -> dict[str, str]:
    """The release, a digest of the source that trains, and the commit where it runs from a checkout."""
    tags = {"code.digest": code_digest()}
    with suppress(importlib.metadata.PackageNotFoundError):
        tags["code.version"] = importlib.metadata.version("leadsum")
    if (ROOT / ".git").exists():
        with suppress(OSError, subprocess.SubprocessError):
            commit = subprocess.check_output(
                ["git", "rev-parse", "HEAD"], cwd=ROOT, stderr=subprocess.DEVNULL
            )
            tags["mlflow.source.git.commit"] = commit.decode().strip()
    return tags


def _stage_metrics(stage: StageState) -> Iterator[tuple[str, int, float]]:
    assert stage.done is not None
    best, result = None, stage.done.result
    for trial in (trial for trial in stage.trials if trial.has_model):
        if best is None or trial.score > best:
            best = trial.score
            yield "best_score", trial.number, best
    for threshold, score in zip(result.get("thresholds", ()), result.get("scores", ()), strict=False):
        yield "score_by_threshold", round(100 * threshold), score


def _study_metrics(results: Results) -> Iterator[tuple[str, int, float]]:
    yield from ((f"chosen/{n}", 0, v) for n, v in results["chosen"].items() if isinstance(v, int | float))
    for system, entry in results["systems"].items():
        for split, summary in (("validation", entry["validation"]), ("test", entry["test"])):
            scores = (summary or {}).items()
            yield from (
                (f"{split}/{system}/{name}", 0, value) for name, value in scores if name != "documents"
            )
