"""JOINED: What MLflow should show for a study, a stage, a trial or a model.

Which code made a run.

The runs of a stage and of a trial.

What a study found, as the parameters and the description of its own run.
"""

import functools
import hashlib
import importlib.metadata
import math
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal, Self

from orchestrator.search.ledger import State, Trial
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.context import Kind, StudyContext, SweepResult, TrialsResult
from orchestrator.storage.manifests import ROOT, code_digest
from orchestrator.storage.results import Results, ensemble_members, objective_of
from orchestrator.tracking.progress import StageState
from orchestrator.wording import redact
from trainables.rouge.objective import MEAN_ROUGE

LONGEST_NAME = 230  # MLflow's limit is 250, and a changed parameter's tag adds a prefix
LONGEST_VALUE = 5000
STUDY_TAG = "leadsum.study"  # the study's id, on each of its runs
KEY_TAG = "leadsum.key"
DESCRIPTION_TAG = "mlflow.note.content"
STUDY_KEY = "study"  # of the study's own run

RunStatus = Literal["RUNNING", "FINISHED", "FAILED", "KILLED"]


@dataclass(frozen=True, kw_only=True)
class Run:
    key: str  # stable within the study
    name: str
    parent: str | None = None  # the parent's key
    params: Mapping[str, object] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    metrics: Sequence[tuple[str, int, float]] = ()  # (name, step, value): the whole history so far
    status: RunStatus = "RUNNING"
    started: float | None = None  # seconds since the epoch
    ended: float | None = None
    # MLflow refuses to change a parameter. Where they are an outcome, a run that has others is superseded.
    params_are_outcome: bool = False
    children: Sequence[str] | None = None  # the keys that move over from a superseded run; None for all

    def storable(self) -> Self:
        """A copy that shares nothing with the caller, holds no secret and keeps MLflow's limits."""
        return replace(
            self,
            name=redact(self.name)[:LONGEST_NAME],
            params=storable_texts(self.params),
            tags=storable_texts(self.tags),
            metrics=tuple((_name(name), int(step), _number(value)) for name, step, value in self.metrics),
        )

    def digest(self) -> str:
        content = (self.name, self.parent, self.params, self.tags, self.metrics)
        return hashlib.sha256(repr(content).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class ModelFacts:
    """What the Models tab says of a model."""

    system: str
    params: Mapping[str, object] = field(default_factory=dict)
    scores: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # by the measuring run's key


def storable_texts(values: Mapping[str, object]) -> dict[str, str]:
    """Parameters or tags that hold no secret and keep MLflow's limits."""
    return {_name(name): redact(str(values[name]))[:LONGEST_VALUE] for name in sorted(values)}


def _name(name: str) -> str:
    return re.sub(r"[^/\w.\- :]", "_", name)[:LONGEST_NAME]


def _number(value: float) -> float:
    """Infinities as MLflow's database returns them, so that they are seen to be there already."""
    return math.copysign(sys.float_info.max, value) if math.isinf(value) else float(value)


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


NOT_USED = "not used"
_ALWAYS_SHOWN = ("beta", "threshold", "removal", "cutoff")
_ROUTING = {
    "routed": "Routing came ahead of both `{base}` and the lead on validation.",
    "base": "Routing did not beat `{base}` on validation.",
    "lead": "Routing did not beat the lead on validation.",
}


@dataclass(frozen=True)
class ThresholdTrial:
    """A classifier that learnt from the labels that a threshold T gives."""

    stage: str
    number: int
    threshold: float
    removal: float
    score: float


def best_with_threshold(context: StudyContext) -> ThresholdTrial | None:
    """Of the classifiers' trials that used a T, the one with the highest validation score."""
    trials = [
        ThresholdTrial(
            Kind.SEARCH.named(system),
            kept.trial,
            kept.params["threshold"],
            kept.params["removal"],
            kept.score,
        )
        for system in context.study.classifiers()
        for kept in context.kept(Kind.SEARCH, system)  # the best of each target is among them
        if kept.params.get("threshold") is not None
    ]
    return max(trials, key=lambda trial: trial.score, default=None)


def answer_params(results: Results, runner_up: ThresholdTrial | None) -> dict[str, object]:
    """Every choice. β, T, the removal and the cutoff are there even if the study had no use for them."""
    params: dict[str, object] = dict.fromkeys(_ALWAYS_SHOWN, NOT_USED)
    params |= {name: value for name, value in results["chosen"].items() if value is not None}
    params["recommended"] = results["recommended"]
    if (objective := objective_of(results)["name"]) != MEAN_ROUGE.describe():
        params["objective"] = objective
    if runner_up and results["chosen"]["threshold"] is None:
        params["threshold"] = f"{NOT_USED} ({runner_up.threshold:.4g} in the best trial with a T)"
        params["removal"] = f"{NOT_USED} ({runner_up.removal:.4g} in the best trial with a T)"
        params["best_with_threshold.trial"] = f"{runner_up.stage} #{runner_up.number}"
        params["best_with_threshold.threshold"] = runner_up.threshold
        params["best_with_threshold.removal"] = runner_up.removal
    return params


def answer_text(
    results: Results,
    runner_up: ThresholdTrial | None,
    decisions: Sequence[Mapping[str, str]] = (),
    whole_report: str | None = None,
) -> str:
    """In Markdown. What was chosen comes first, since MLflow folds a long description.

    `decisions` are those of `auto`. `whole_report` is where the report is, if MLflow's leaves out the quotes.
    """
    choices = _choices(results, runner_up)
    recommendation = f"{_recommendation(results)} {_routing(results)}"
    evidence = "The evidence is in `report.html`, under Artifacts."
    if whole_report:
        evidence += f" That copy holds no text of the corpus; the whole one is `{whole_report}`."
    paragraphs = [
        *([_chosen_by_auto(results), recommendation, choices] if decisions else [choices, recommendation]),
        _ensemble(results),
        "\n".join(f"- {decision['topic']}: {decision['choice']}" for decision in decisions),
        " ".join([*results["warnings"], evidence]),
    ]
    return "\n\n".join(paragraph.strip() for paragraph in paragraphs if paragraph)


def _chosen_by_auto(results: Results) -> str:
    name = results["recommended"]
    lengths = results.get("lengths", {}).get("validation")
    if not lengths:  # an earlier release's results have none
        return f"**`auto` chose `{name}`.**"
    length = lengths["systems"][name]
    return (
        f"**`auto` chose `{name}`**, whose summaries have {length['sentences']:.1f} sentences and "
        f"{length['words']:.0f} words on average."
    )


def _choices(results: Results, runner_up: ThresholdTrial | None) -> str:
    """Those of β, T, the removal and the cutoff that the study made."""
    chosen = results["chosen"]
    choices = {
        "β": chosen["beta"],
        "T": chosen["threshold"],
        "removal": chosen["removal"],
        "cutoff": chosen["cutoff"],
    }
    listed = ", ".join(f"{name} = {value:.4g}" for name, value in choices.items() if value is not None)
    return f"**Chosen on validation: {listed}.** {_why_no_threshold(results, runner_up)}" if listed else ""


def _why_no_threshold(results: Results, runner_up: ThresholdTrial | None) -> str:
    if results["chosen"]["threshold"] is not None:
        return ""
    if results["chosen"]["cutoff"] is None:
        return "This study trains no classifier."
    reason = "The winning classifier predicts the lead's gain, which takes no T."
    if runner_up is None:
        return f"{reason} No trial that used one finished."
    return (
        f"{reason} The best trial that used one is #{runner_up.number} of `{runner_up.stage}`, with "
        f"**T = {runner_up.threshold:.4g}** and **removal = {runner_up.removal:.4g}**; it scored "
        f"{runner_up.score:.2f}."
    )


def _recommendation(results: Results) -> str:
    """As in the report, it is set against the best lead."""
    name, lead = results["recommended"], LEAD_K if LEAD_K in results["systems"] else "lead"
    split = "test" if results["systems"][name]["test"] else "validation"
    score = f"{_mean(results, name):.2f} ({objective_of(results)['name']})"
    text = f"The recommended model is `{name}`, with a score of {score} on {split}"
    if seeds := results["systems"][name].get("seeds"):
        text += f" ({fmean(seeds[split]):.2f} over {len(seeds[split])} seeds)"
    if name in ("lead", lead):
        return f"{text}."
    title = f"the best lead, Lead-{results['lead_k']}," if lead == LEAD_K else "the lead"
    return f"{text}, where {title} has {_mean(results, lead):.2f}."


def _mean(results: Results, system: str) -> float:
    scores = results["systems"][system]["test"] or results["systems"][system]["validation"]
    assert scores is not None
    return scores["mean"]


def _ensemble(results: Results) -> str:
    if not (members := ensemble_members(results)):
        return ""
    listed = ", ".join(f"#{m['trial']} of `{m['stage']}` (weight {m['weight']:g})" for m in members)
    return f"`ensemble` combines {listed}. Its validation score is cross-fitted."


def _routing(results: Results) -> str:
    chosen = results["chosen"]
    return _ROUTING[chosen["routing"]].format(base=chosen["base"]) if chosen["routing"] else ""
