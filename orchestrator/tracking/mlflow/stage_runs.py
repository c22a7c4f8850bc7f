"""The runs of a stage and of a trial."""

from collections.abc import Iterator, Mapping, Sequence

from orchestrator.search.ledger import State, Trial
from orchestrator.stages.kinds import Kind
from orchestrator.stages.records import SweepResult, TrialsResult
from orchestrator.tracking.mlflow.run import STUDY_KEY, Run, RunStatus
from orchestrator.tracking.progress import StageState

Point = tuple[str, int, float]  # a metric's name, step and value

_STATUSES: dict[State, RunStatus] = {
    "running": "RUNNING",
    "complete": "FINISHED",
    "pruned": "KILLED",  # MLflow's word for a run that was stopped before its end
    "failed": "FAILED",
}


def stage_run(stage: StageState, tags: Mapping[str, str]) -> Run:
    assert stage.folder is not None
    if stage.done is None:
        return Run(key=stage.folder, name=stage.name, parent=STUDY_KEY, tags=tags, started=stage.started)
    params, metrics = {}, list(_best_so_far(stage.trials))
    if stage.kind in (Kind.SEARCH, Kind.TRAIN, Kind.TRAIN_FOLDS):
        trained: TrialsResult = stage.done.result
        params = {f"best.{name}": value for name, value in trained["kept"][0]["sampled"].items()}
    elif stage.kind is Kind.SWEEP:
        metrics += _score_by_threshold(stage.done.result)
    started, ended = stage.done.started, stage.done.started + stage.done.seconds
    if stage.trials:  # they may have waited for room, or have begun under an earlier driver
        started = min(trial.started for trial in stage.trials)
        ended = max(trial.ended or trial.started for trial in stage.trials)
    return Run(
        key=stage.folder,
        name=stage.name,
        parent=STUDY_KEY,
        params=params,
        params_are_outcome=True,
        tags=tags,
        metrics=metrics,
        status="FINISHED",
        started=started,
        ended=ended,
    )


def trial_run(stage: StageState, trial: Trial, tags: Mapping[str, str], corpus_text: bool) -> Run:
    metrics = [
        (name, int(figures["step"]), value)
        for figures in trial.history
        for name, value in figures.items()
        if name not in ("step", "steps")
    ]
    if trial.has_model:
        metrics.append(("best_score", 0, trial.score))
    tags = {**tags, "stage": stage.name, "trial": str(trial.number), "state": trial.state}
    if trial.error:  # its message may quote a document
        tags["error"] = trial.error if corpus_text else f"See the study's folder, under {stage.folder}."
    return Run(
        key=f"{stage.folder}/{trial.number}",
        name=_trial_name(stage, trial),
        parent=stage.folder,
        params=trial.params | {"seed": trial.seed},
        tags=tags,
        metrics=metrics,
        status=_STATUSES[trial.state],
        started=trial.started,
        ended=trial.ended,
    )


def _trial_name(stage: StageState, trial: Trial) -> str:
    """As in "#3 pruned banditsum (search)". What differs comes first, since MLflow cuts names short."""
    number = f"#{trial.number} pruned" if trial.state == "pruned" else f"#{trial.number}"
    if system := stage.name.removeprefix(stage.kind).lstrip("/"):
        return f"{number} {system} ({stage.kind})"
    return f"{number} {stage.kind}"


def _best_so_far(trials: Sequence[Trial]) -> Iterator[Point]:
    best = None
    for trial in trials:
        if trial.has_model and (best is None or trial.score > best):
            best = trial.score
            yield "best_score", trial.number, best


def _score_by_threshold(sweep: SweepResult) -> Iterator[Point]:
    for threshold, score in zip(sweep["thresholds"], sweep["scores"], strict=True):
        yield "score_by_threshold", round(100 * threshold), score
