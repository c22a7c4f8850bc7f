"""What MLflow shows of a study: a parent run, a child for each stage and a grandchild for each trial.

The parent ends with the study's answer: its choices as parameters, a description in words, the report and
the recommended model. Unless `tracking.corpus_text` allows it, none of that holds text of the corpus.
"""

import functools
import importlib.metadata
import logging
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from orchestrator.search.ledger import State, Trial
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.context import StudyContext
from orchestrator.stages.routing import ROUTED
from orchestrator.storage.base import SHAREABLE
from orchestrator.storage.manifests import ROOT, code_digest
from orchestrator.storage.results import RESULTS, Results, ScoreSummary, ensemble_members, objective_of
from orchestrator.storage.study_folder import check_ownership
from orchestrator.tracking.mlflow.tracker import Point, Run, RunStatus, Tracker
from orchestrator.tracking.progress import StageState
from orchestrator.wording import score_text
from trainables.corpus.document import MODEL_LABELLED
from trainables.rouge.objective import MEAN_ROUGE

STUDY_KEY = "study"  # of the study's own run
DESCRIPTION_TAG = "mlflow.note.content"
_REPORT = ("report.html", "tables", "figures")
_STATUSES: dict[State, RunStatus] = {
    "running": "RUNNING",
    "complete": "FINISHED",
    "pruned": "KILLED",  # MLflow's word for a run that was stopped before its end
    "failed": "FAILED",
}
_MAIN_CHOICES = {
    "beta": "β",
    "threshold": "T",
    "removal": "removal",
    "cutoff": "cutoff",
}  # with their symbols
_NOT_USED = "not used"
_ROUTING = {
    "routed": "Routing came ahead of both `{base}` and the lead on validation.",
    "base": "Routing did not beat `{base}` on validation.",
    "lead": "Routing did not beat the lead on validation.",
}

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
            key=STUDY_KEY, name=study.name, params=params, tags=_code_tags(), started=time.time()
        )
        tracker.sync(self._study)

    def stage_changed(self, stage: StageState) -> None:
        key, tags = str(stage.folder), self._tags("stage")
        run = Run(key=key, name=stage.name, parent=STUDY_KEY, tags=tags, started=stage.started)
        self._stages[key] = _with_result(run, stage)
        self._tracker.sync(self._stages[key])
        # Trials that ran here have been sent one by one. Those of an earlier driver may be missing.
        if stage.done is None or stage.started is None:
            for trial in stage.trials:
                self.trial_changed(stage, trial)

    def trial_changed(self, stage: StageState, trial: Trial) -> None:
        metrics = [
            (name, int(figures["step"]), value)
            for figures in trial.history
            for name, value in figures.items()
            if name not in ("step", "steps")
        ]
        if trial.has_model:
            metrics.append(("best_score", 0, trial.score))
        tags = self._tags("trial") | {"stage": stage.name, "trial": str(trial.number), "state": trial.state}
        if trial.error:  # its message may quote a document
            tags["error"] = (
                trial.error if self._corpus_text else f"See the study's folder, under {stage.folder}."
            )
        run = Run(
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
        self._tracker.sync(run)

    def close(self, status: RunStatus, results: Results | None = None, report: Path | None = None) -> None:
        """End the study's run.

        Args:
            status: How it ended.
            results: With them, the run gets the answer, the report and the models.
            report: A folder that `write_report` has filled, to use in place of the study's own.
        """
        run = replace(self._study, status=status, ended=time.time(), tags=self._tags("study"))
        self._tracker.sync(run if results is None else self._with_answer(run, results))
        if results is None:
            return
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
        storage, stages = self._context.storage, self._stages.values()
        runner_up, is_auto = best_with_threshold(self._context), storage.exists("decisions.json")
        decisions = storage.read_json("decisions.json")["decisions"] if is_auto else []
        whole_report = None if self._corpus_text else f"{storage.location}/report.html"
        return replace(
            run,
            params={**run.params, **answer_params(results, runner_up)},
            params_are_outcome=True,
            children=list(self._stages),
            tags={**run.tags, DESCRIPTION_TAG: answer_text(results, runner_up, decisions, whole_report)},
            metrics=list(_study_metrics(results)),
            # The stages' times, so that running a finished study again does not lengthen it.
            started=min(stage.started for stage in stages if stage.started),
            ended=max(stage.ended for stage in stages if stage.ended),
        )

    def _register(self, name: str, system: str, results: Results) -> None:
        context, entry = self._context, results["systems"][system]
        folder = context.storage.fetch(f"models/{system}")
        if not self._corpus_text and self._has_unasked_neighbours(folder):
            log.warning(
                "%s is not registered in MLflow: it holds training summaries, as was the default when this "
                "study began. Train it without them with --set defaults.neighbours=0, or allow it with "
                "--set tracking.corpus_text=true.",
                system,
            )
            return
        scores = {context.done["assemble"].folder: _named("validation", entry["validation"])}
        if "test" in context.done:
            scores[context.done["test"].folder] = _named("test", entry["test"])
        self._tracker.register_model(STUDY_KEY, name, folder, entry["params"], scores)

    def _has_unasked_neighbours(self, folder: Path) -> bool:
        description = check_ownership(self._context.storage, self._context.study.name)
        is_inherited = description is not None and "defaults.neighbours" in description["defaults"]
        return is_inherited and any(folder.glob("**/assets/neighbours"))

    def _tags(self, kind: str) -> dict[str, str]:
        tags = _code_tags() | {"kind": kind}
        if "prepare" in self._context.done:
            prepared = self._context.prepared
            splits = ["train", "validation", "test"] if kind == "study" else ["train", "validation"]
            tags |= {f"data.fingerprint.{split}": prepared["fingerprints"][split] for split in splits}
            tags["data.synthetic"] = str(prepared["synthetic"]).lower()
            if self._teachers:
                tags["data.model_labelled_by"] = self._teachers
        return tags

    @functools.cached_property
    def _teachers(self) -> str:
        """The models that wrote some of the corpus's references."""
        corpus = self._context.corpus()
        labelled = (
            document for part in corpus.parts for document in corpus.part(part).with_field(MODEL_LABELLED)
        )
        return ", ".join(sorted({document.fields[MODEL_LABELLED] for document in labelled}))


@functools.cache
def _code_tags() -> dict[str, str]:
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


def _with_result(run: Run, stage: StageState) -> Run:
    """A stage's run with what the stage found, if it is done."""
    if stage.done is None:
        return run
    result, params = stage.done.result, {}
    metrics: list[Point] = []
    for trial in stage.trials:  # the best so far
        if trial.has_model and (not metrics or trial.score > metrics[-1][2]):
            metrics.append(("best_score", trial.number, trial.score))
    if stage.name.startswith(("search/", "train/", "folds/train")):
        params = {f"best.{name}": value for name, value in result["kept"][0]["sampled"].items()}
    elif stage.name == "sweep":
        for threshold, score in zip(result["thresholds"], result["scores"], strict=True):
            metrics.append(("score_by_threshold", round(100 * threshold), score))
    started, ended = stage.done.started, stage.done.started + stage.done.seconds
    if stage.trials:  # they may have waited for resources, or have begun under an earlier driver
        started = min(trial.started for trial in stage.trials)
        ended = max(trial.ended or trial.started for trial in stage.trials)
    run = replace(run, status="FINISHED", started=started, ended=ended)
    return replace(run, params=params, params_are_outcome=True, metrics=metrics)


def _trial_name(stage: StageState, trial: Trial) -> str:
    """As in "#3 pruned banditsum (search)". What differs comes first, since MLflow cuts names short."""
    number = f"#{trial.number} pruned" if trial.state == "pruned" else f"#{trial.number}"
    kind, _, system = stage.name.partition("/")
    return (
        f"{number} {system} ({kind})"
        if kind.startswith(("search", "train", "rung"))
        else f"{number} {stage.name}"
    )


def _study_metrics(results: Results) -> Iterator[Point]:
    """The choices that are numbers, so that studies can be sorted by them, and each system's figures."""
    for name, value in results["chosen"].items():
        if isinstance(value, int | float):
            yield f"chosen/{name}", 0, value
    for row in results.get("leaderboard", ()):  # stored results may have none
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


class ThresholdTrial(NamedTuple):
    """A classifier that learnt from the labels that a threshold T gives."""

    stage: str
    number: int
    threshold: float
    removal: float
    score: float


def best_with_threshold(context: StudyContext) -> ThresholdTrial | None:
    """Of the classifiers' trials that used a T, the one with the highest validation score."""
    trials = [
        ThresholdTrial(f"search/{name}", t.trial, t.params["threshold"], t.params["removal"], t.score)
        for name in context.study.classifiers()
        for t in context.kept(f"search/{name}")  # the best of each target is among them
        if t.params.get("threshold") is not None
    ]
    return max(trials, key=lambda trial: trial.score, default=None)


def answer_params(results: Results, runner_up: ThresholdTrial | None) -> dict[str, object]:
    """Every choice. β, T, the removal and the cutoff are there even if the study had no use for them."""
    params: dict[str, object] = dict.fromkeys(_MAIN_CHOICES, _NOT_USED)
    params |= {name: value for name, value in results["chosen"].items() if value is not None}
    params["recommended"] = results["recommended"]
    if (objective := objective_of(results)["name"]) != MEAN_ROUGE.describe():
        params["objective"] = objective
    if runner_up and results["chosen"]["threshold"] is None:
        params["best_with_threshold.trial"] = f"{runner_up.stage} #{runner_up.number}"
        for name, number in (("threshold", runner_up.threshold), ("removal", runner_up.removal)):
            params[name] = f"{_NOT_USED} ({number:.4g} in the best trial with a T)"
            params[f"best_with_threshold.{name}"] = number
    return params


def answer_text(
    results: Results,
    runner_up: ThresholdTrial | None,
    decisions: Sequence[Mapping[str, str]] = (),
    whole_report: str | None = None,
) -> str:
    """The run's description, in Markdown. What was chosen comes first, since MLflow folds a long one.

    Args:
        results: The study's results.
        runner_up: The trial to point to if the winning classifier took no T.
        decisions: Those of `auto`.
        whole_report: Where the report is, if MLflow's copy leaves out the quotes.
    """
    choices, recommendation = _choices(results, runner_up), _recommendation(results)
    if routing := results["chosen"]["routing"]:
        recommendation += " " + _ROUTING[routing].format(base=results["chosen"]["base"])
    paragraphs = (
        [_chosen_by_auto(results), recommendation, choices] if decisions else [choices, recommendation]
    )
    if members := ensemble_members(results):
        listed = ", ".join(f"#{m['trial']} of `{m['stage']}` (weight {m['weight']:g})" for m in members)
        paragraphs.append(f"`ensemble` combines {listed}. Its validation score is cross-fitted.")
    paragraphs.append("\n".join(f"- {decision['topic']}: {decision['choice']}" for decision in decisions))
    evidence = "The evidence is in `report.html`, under Artifacts."
    if whole_report:
        evidence += f" That copy holds no text of the corpus; the whole one is `{whole_report}`."
    paragraphs.append(" ".join([*results["warnings"], evidence]))
    return "\n\n".join(filter(None, paragraphs))


def _chosen_by_auto(results: Results) -> str:
    name = results["recommended"]
    if not (lengths := results.get("lengths", {}).get("validation")):  # stored results may have none
        return f"**`auto` chose `{name}`.**"
    length = lengths["systems"][name]
    return (
        f"**`auto` chose `{name}`**, whose summaries have {length['sentences']:.1f} sentences and "
        f"{length['words']:.0f} words on average."
    )


def _choices(results: Results, runner_up: ThresholdTrial | None) -> str:
    """Those of β, T, the removal and the cutoff that the study made, and why it has no T if it has none."""
    chosen = dict(results["chosen"])
    made = [
        f"{symbol} = {chosen[name]:.4g}" for name, symbol in _MAIN_CHOICES.items() if chosen[name] is not None
    ]
    if not made:
        return ""
    text = f"**Chosen on validation: {', '.join(made)}.**"
    if chosen["threshold"] is not None:
        return text
    if chosen["cutoff"] is None:
        return f"{text} This study trains no classifier."
    text += " The winning classifier predicts the lead's gain, which takes no T."
    if runner_up is None:
        return f"{text} No trial that used one finished."
    return (
        f"{text} The best trial that used one is #{runner_up.number} of `{runner_up.stage}`, with "
        f"**T = {runner_up.threshold:.4g}** and **removal = {runner_up.removal:.4g}**; it scored "
        f"{score_text(runner_up.score)}."
    )


def _recommendation(results: Results) -> str:
    """As in the report, it is set against the best lead."""
    name, lead = results["recommended"], LEAD_K if LEAD_K in results["systems"] else "lead"
    split = "test" if results["systems"][name]["test"] else "validation"
    score = f"{score_text(_mean(results, name))} ({objective_of(results)['name']})"
    text = f"The recommended model is `{name}`, with a score of {score} on {split}"
    if seeds := results["systems"][name].get("seeds"):
        text += f" ({score_text(fmean(seeds[split]))} over {len(seeds[split])} seeds)"
    if name in ("lead", lead):
        return f"{text}."
    title = f"the best lead, Lead-{results['lead_k']}," if lead == LEAD_K else "the lead"
    return f"{text}, where {title} has {score_text(_mean(results, lead))}."


def _mean(results: Results, system: str) -> float:
    scores = results["systems"][system]["test"] or results["systems"][system]["validation"]
    assert scores is not None
    return scores["mean"]
