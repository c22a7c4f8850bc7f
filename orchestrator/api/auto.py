"""`leadsum run auto`: prepare the corpus, plan from it, and say why."""

import logging
from dataclasses import replace

from orchestrator.artifacts.study_folder import claim, describe
from orchestrator.execution.executors import Executor
from orchestrator.execution.scheduler import StageScheduler
from orchestrator.jobs.context import WorkerContext
from orchestrator.planning.auto.decisions import (
    RESOLVED,
    Changes,
    applies,
    load_auto,
    planned_seconds,
    store_plan,
)
from orchestrator.planning.auto.facts import Facts
from orchestrator.planning.auto.planner import decide, starting_point
from orchestrator.planning.auto.sample import choose_sample
from orchestrator.planning.rough_sizes import rough_sizes
from orchestrator.planning.study_plan import StudyPlan
from orchestrator.planning.timetable import check_time
from orchestrator.stages.context import StudyContext
from orchestrator.storage import Storage
from orchestrator.tracking.progress import Progress, StageState
from search_spaces.earlier_study import EarlierStudy
from search_spaces.schema import Study
from search_spaces.stored_model import StoredModel
from trainables.corpus.store import Corpus
from trainables.errors import InputError

log = logging.getLogger("leadsum")


def plan_auto(
    base: StudyPlan,
    changes: Changes,
    origin: StoredModel | EarlierStudy | None,
    storage: Storage,
    executor: Executor,
    is_new: bool,
) -> Study:
    """The study to run, from the plan of auto.yaml with the user's `changes`.

    Its corpus is prepared in `storage` on the way, and `study.yaml` and the reasons are written there.
    """
    if base.study.seconds is None:
        raise InputError("The study auto needs a time, such as --time 15m.")
    # With less time than before, the plan stays: a smaller one would drop what has been trained.
    seconds = max(base.study.seconds, planned_seconds(storage))
    sizes, slots = rough_sizes(base), executor.slots()
    decisions = [choose_sample(base, sizes, slots, executor.in_process, seconds), *starting_point(origin)]
    sampled = replace(base, study=load_auto(changes, decisions))
    if is_new:
        check_time(sampled, sizes.limited(sampled.study.data.limit), slots, executor.in_process)
    for decision in decisions:
        log.info("%s", decision.sentence())
    with storage.lock():
        description = claim(storage, sampled.study)
        corpus = _prepare(sampled, storage, executor)
        facts = Facts.of(corpus, base.study.data.language, executor.nodes(), seconds)
        for decision in decide(sampled.study, facts, changes):
            log.info("%s", decision.sentence())
            decisions.append(decision)
        study = load_auto(changes, decisions)
        for key in (key for key in changes if not applies(key, decisions) and changes[key] is not None):
            log.warning("%s has no effect, since that system was not planned.", key)
        store_plan(storage, study, decisions, seconds)
        if is_new:  # so that the planned systems are known if the run is stopped
            describe(storage, description, study)
    log.info("The study, to edit and run again: %s/%s", storage.location, RESOLVED)
    return study


def _prepare(plan: StudyPlan, storage: Storage, executor: Executor) -> Corpus:
    """Run the study's first stage, which it will then find done."""
    context = StudyContext(study=plan.study, worker=WorkerContext(storage=storage), mapper=executor.mapper)
    stage = plan.stages[0]
    StageScheduler([stage], context, Progress({stage.name: StageState(name=stage.name)})).advance()
    return context.corpus()
