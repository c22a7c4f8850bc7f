"""`leadsum run --dry-run`: the plan and its cost. Nothing is written or trained."""

from collections import Counter
from pathlib import Path
from typing import Any

from orchestrator.data.fingerprint import is_prepared
from orchestrator.planning.estimates import Sizes, estimate
from orchestrator.planning.hardware import Node
from orchestrator.planning.study_plan import StudyPlan
from trainables.corpus.document import SPLITS
from trainables.corpus.readers import read_corpus
from trainables.corpus.sample import sample_documents
from trainables.corpus.store import HELD_OUT_SHARE, Corpus
from trainables.length import WHOLE_DOCUMENT

CNN_DAILY_MAIL = Sizes(287_227, 13_368, 11_490, 33)
_START_UP = 25  # seconds, for Ray, its workers and MLflow


def cost_of(plan: StudyPlan) -> dict[str, Any]:
    """Each stage's trials, resources and estimated cost, and their totals, for a run from nothing."""
    loaded, (sizes, corpus) = plan.study, _sizes(plan)
    stages, ends = {}, dict[str, float]()
    for stage in plan.stages:
        cost, trials = estimate(stage, loaded, plan.spaces, sizes), stage.planned_trials
        workers = loaded.resources_of(stage.system).workers if trials else 1  # type: ignore[attr-defined]
        hours = cost.seconds / 3600
        stages[stage.name] = {
            "trials": trials,
            "workers": workers,
            "gpus_per_worker": cost.gpus,
            "hours": hours,
        }
        stages[stage.name] |= {"gpu_hours": hours * cost.gpus, "disk_gb": cost.disk / 1e9}
        at_once = workers * max(1, min(trials, getattr(stage, "parallel", None) or trials))
        ends[stage.name] = max((ends.get(need, 0) for need in stage.needs), default=0) + hours / at_once
    totals = {
        name: sum(stage[name] for stage in stages.values())
        for name in ("trials", "hours", "gpu_hours", "disk_gb")
    }
    gpus = max(stage["workers"] * stage["gpus_per_worker"] for stage in stages.values())
    here = Node.local()
    slots = min(
        here.workers(loaded.resources), (loaded.concurrent_trials or here.cpus) * loaded.resources.workers
    )
    chain = max(ends.values())
    return {
        "study": loaded.name,
        "corpus": corpus,
        "documents": {split: getattr(sizes, split) for split in SPLITS},
        "stages": stages,
        **totals,
        "gpus_per_trial": gpus,
        "shortest_hours": chain,  # the longest chain of stages, which no cluster can beat
        "hours_here": max(chain, totals["hours"] / slots) + _START_UP / 3600 if slots else None,
    }


def _sizes(plan: StudyPlan) -> tuple[Sizes, str]:
    settings, source = plan.study.data, plan.source
    most = WHOLE_DOCUMENT if plan.study.max_sentences == "auto" else plan.study.max_sentences
    if source is None and not settings.sample:
        return CNN_DAILY_MAIL, "the full CNN/Daily Mail, assumed for want of --data"
    if source and is_prepared(Path(source)):
        splits = [Corpus(Path(source)).split(name) for name in SPLITS]
        counts, length = [len(split) for split in splits], float(splits[0].sentence_counts.mean())
    else:
        documents = read_corpus(source, settings.reading()) if source else sample_documents()
        seen = [(d.split, min(len(d.sentences), most)) for d in documents]
        counts, length = _counts([split for split, _ in seen]), sum(n for _, n in seen) / len(seen)
    train, validation, test = (min(count, settings.limit or count) for count in counts)
    return Sizes(train, validation, test, length), source or "the embedded synthetic sample"


def _counts(splits: list[str | None]) -> list[int]:
    """A split that the source lacks is a tenth of its training documents."""
    found = Counter(splits)
    pool = len(splits) if len(found) == 1 else found["train"]
    carved = [name for name in SPLITS[1:] if len(found) == 1 or name not in found]
    tenth = max(1, round(HELD_OUT_SHARE * pool))
    return [pool - tenth * len(carved), *(tenth if name in carved else found[name] for name in SPLITS[1:])]
