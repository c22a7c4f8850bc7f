"""`leadsum run auto`: plan a study from the corpus, the hardware and the time, and say why.

First it decides how many documents there is time to prepare, and prepares them. From an audit of the training
documents it then decides which systems to train, by the rules in `decisions.py`. The user's changes win over
those. The resulting study is written to `study.yaml`, with the reason for each decision.
"""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace

import yaml

from orchestrator.report.outputs import DECISIONS, FORMAT
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Sizes
from orchestrator.stages.jobs import WorkerContext
from orchestrator.storage import Storage
from orchestrator.storage.study_folder import claim, describe, open_study
from orchestrator.study.decisions import (
    MAIN,
    PRETRAINED,
    QUICK,
    Changes,
    Decision,
    Facts,
    SmallCorpus,
    choose_encoder,
    choose_first_model,
    choose_folds,
    choose_lengths,
    choose_neighbours,
    choose_network,
    choose_routing,
    choose_sample,
    choose_search,
    choose_small_recipe,
    choose_start,
)
from orchestrator.study.plan import Origin, StudyPlan, build_plan
from orchestrator.study.scheduler import Executor, StageScheduler
from orchestrator.timing.estimates import check_time, rough_sizes
from orchestrator.tracking.progress import Progress, StageState
from orchestrator.wording import redact
from search_spaces.distributions import Distribution
from search_spaces.loading import load_study
from search_spaces.schema import Study, SummarizerSpec
from search_spaces.spaces import StoredModel
from trainables.corpus.store import Corpus
from trainables.errors import InputError
from trainables.formats import check_format, digest

AUTO = "auto"
_RULES = 3  # raised when the same corpus and time would get other trials than before
_SMALL_CORPUS = 500  # references in all, of which four fifths are for training
_RESOLVED = "study.yaml"
_HEADING = "# Planned by `leadsum run auto`. Edit it, then: leadsum run THIS_FILE --out ITS_FOLDER\n"

log = logging.getLogger("leadsum")


def plan_auto(
    base: StudyPlan, changes: Changes, origin: Origin, storage: Storage, executor: Executor, is_new: bool
) -> Study:
    """Decide on the study to run. On the way, its corpus is prepared, and its plan is written down.

    Args:
        base: The plan of auto.yaml with the user's changes.
        changes: Those changes, which win over every decision.
        origin: What `init_from` names.
        storage: The study's folder.
        executor: Where the study will run.
        is_new: Whether the folder has no results yet. Only then is too short a time refused.
    """
    if base.study.seconds is None:
        raise InputError("The study auto needs a time, such as --time 15m.")
    stored = _stored(storage)
    if stored and stored.get("rules", 1) < _RULES:
        return _earlier_plan(storage, changes | {"time": base.study.time})
    # With less time than before, the plan stays: a smaller one would drop what has been trained.
    seconds = max(base.study.seconds, stored.get("seconds", 0))
    sizes, slots = rough_sizes(base.study, base.source), executor.slots()
    decisions = [choose_sample(base, sizes, slots, executor.in_process, seconds), *choose_start(origin)]
    draft = load_auto(changes, decisions)  # what `init_from` fixes bears on systems that are still to come
    sampled = replace(build_plan(draft.model_copy(update={"init_from": None})), study=draft)
    if is_new:
        costs = sampled.costs(sizes.limited(sampled.study.data.limit))
        check_time(sampled.stages, costs, slots, executor.in_process)
    for decision in decisions:
        log.info("%s", decision.sentence())
    with storage.lock():
        description = claim(storage, sampled.study)
        corpus = _prepare(sampled, storage, executor)
        facts = Facts.of(corpus, base.study.data.language, executor.nodes(), seconds)
        if isinstance(origin, StoredModel):
            facts = replace(facts, stored=origin.model)
        if _takes_small_plan(facts.sizes, changes):
            facts = replace(facts, small=SmallCorpus.of(corpus))
        for decision in decide(sampled.study, facts, changes):
            log.info("%s", decision.sentence())
            decisions.append(decision)
        study = load_auto(changes, decisions)
        for key in (key for key in changes if not _applies(key, decisions) and changes[key] is not None):
            log.warning("%s has no effect, since that system was not planned.", key)
        _store_plan(storage, study, decisions, seconds)
        if is_new:  # so that the planned systems are known if the run is stopped
            describe(storage, description, study)
    log.info("The study, to edit and run again: %s/%s", storage.location, _RESOLVED)
    return study


def _earlier_plan(storage: Storage, changes: Changes) -> Study:
    """A folder that earlier rules planned goes on with its own study, so that nothing is trained again."""
    log.info("This folder keeps the plan that an earlier leadsum made. For today's, name another --out.")
    stored = {
        key: value for key, value in open_study(storage.location)[1]["study"].items() if key != "tracking"
    }
    absent = tuple(f"systems.{name}." for name in (QUICK, PRETRAINED) if name not in stored["systems"])
    return load_study(
        stored, {key: value for key, value in changes.items() if not f"{key}.".startswith(absent)}
    )


def _prepare(plan: StudyPlan, storage: Storage, executor: Executor) -> Corpus:
    """Run the study's first stage, which it will then find done."""
    context = StudyContext(study=plan.study, worker=WorkerContext(storage=storage), mapper=executor.mapper)
    stage = plan.stages[0]
    StageScheduler([stage], context, Progress({stage.name: StageState(name=stage.name)})).advance()
    return context.corpus()


def decide(study: Study, facts: Facts, changes: Changes) -> Iterator[Decision]:
    """The decisions that follow from the prepared corpus.

    Args:
        study: auto.yaml with the user's changes.
        facts: What is known.
        changes: Those changes, which win over every decision.
    """
    yield choose_lengths(study, facts)
    yield Decision(
        "Language",
        f"{facts.language}, scored with the {facts.tokenizer} tokenizer",
        "You named it." if study.data.language else "Most of a sample of the training documents are in it.",
    )
    if facts.small:
        yield _overruled(choose_small_recipe(study, facts, changes), changes)
        yield _overruled(choose_folds(study, facts.sizes, facts.small), changes)
        yield choose_neighbours(study)
        return
    is_base = PRETRAINED in study.systems
    if _is_dropped(f"systems.{PRETRAINED}", changes):  # so that the Hub is not even asked
        encoder = Decision("Pretrained encoder", "none", "You turned it off.")
    elif is_base:
        encoder = Decision("Pretrained encoder", "that of the stored model", "init_from names one.")
    else:
        encoder = _overruled(choose_encoder(study, facts), changes)
    yield _overruled(choose_network(facts), changes)
    yield _overruled(choose_search(study, facts, is_base or bool(encoder.settings)), changes)
    yield choose_neighbours(study)
    quick = _overruled(choose_first_model(study, facts), changes)
    yield quick
    yield encoder
    yield _overruled(choose_routing(facts, swept=QUICK if quick.settings else MAIN), changes)


def _takes_small_plan(sizes: Sizes, changes: Changes) -> bool:
    is_small = min(sizes.train / 0.8, sizes.train + sizes.validation + sizes.test) < _SMALL_CORPUS
    return is_small and not _is_dropped("cross_validation", changes)


def load_auto(changes: Changes, decisions: Sequence[Decision] = ()) -> Study:
    """auto.yaml, overridden by the decisions, and those by the user's changes to what has been planned."""
    own = {key: value for key, value in changes.items() if _applies(key, decisions)}
    planned: Changes = {}  # first, what the user's changes rule out of auto.yaml
    if own.get(f"systems.{MAIN}.params.steps"):
        planned[f"systems.{MAIN}.params.epochs"] = None
    planned |= {key: value for decision in decisions for key, value in decision.settings.items()}
    dropped = {key for key in own if own[key] is None and planned.get(key) is not None}
    settings = {key: value for key, value in planned.items() if key not in own} | own  # the user's come last
    study = load_study(AUTO, {key: value for key, value in settings.items() if key not in dropped})
    names = sorted(study.systems, key=lambda name: name != QUICK)  # it has to start first
    return study.model_copy(update={"systems": {name: _yield_to_user(study, name, own) for name in names}})


def _yield_to_user(study: Study, name: str, changes: Changes) -> SummarizerSpec:
    """The user's `defaults` win over what was planned, and the portfolio sets nothing that they have."""
    system, key = study.systems[name], f"systems.{name}"
    if name == QUICK or key in changes or f"{key}.portfolio" in changes:
        return system
    own = {p for p in system.params if {f"{key}.params", f"{key}.params.{p}"} & changes.keys()}
    params = {p: given for p, given in system.params.items() if p in own or p not in study.defaults}
    planned = params.keys() - own
    entries = [{p: value for p, value in entry.items() if p in planned} for entry in system.portfolio]
    has_grid = any(isinstance(given, Distribution) and given.grid for given in params.values())
    update: dict[str, object] = {"params": params, "portfolio": [] if has_grid else [*filter(None, entries)]}
    if has_grid or system.trials == 1:  # which cannot be screened
        update["search"] = system.search.model_copy(update={"rungs": []})
    return system.model_copy(update=update)


def _overruled(decision: Decision, changes: Changes) -> Decision:
    """The decision as it stands once the user's changes, which win over it, have been made."""
    if any(_is_dropped(key, changes) for key in decision.settings):
        return Decision(decision.topic, "none", "You turned it off.")
    keys = [*decision.settings, *(re.sub(r"^systems\.\w+\.params", "defaults", k) for k in decision.settings)]
    own = [key for key in changes if any(f"{key}.".startswith(f"{planned}.") for planned in keys)]
    yours = " and ".join(f"{key}={changes[key]}" for key in own)
    return replace(decision, choice=f"{decision.choice}, but with your {yours}") if own else decision


def _is_dropped(key: str, changes: Changes) -> bool:
    """Whether the user has set this key, or one that holds it, to null."""
    return any(value is None and f"{key}.".startswith(f"{own}.") for own, value in changes.items())


def _applies(key: str, decisions: Sequence[Decision]) -> bool:
    """False for a key of a system that `auto` only sometimes adds, and that these decisions do not add."""
    system = ".".join(key.split(".")[:2])
    is_optional = system in [f"systems.{name}" for name in (QUICK, PRETRAINED)]
    return not is_optional or any(system in decision.settings for decision in decisions)


def _store_plan(storage: Storage, study: Study, decisions: list[Decision], seconds: float) -> None:
    """Write the resolved study and its reasons. A study file that has been edited is kept beside it."""
    settings = study.model_dump(exclude_unset=True)
    if study.tracking.uri:
        settings["tracking"]["uri"] = redact(study.tracking.uri)
    comments = "".join(f"# {' '.join(decision.sentence().split())}\n" for decision in decisions)
    dumped = yaml.safe_dump(settings, sort_keys=False, default_flow_style=None, allow_unicode=True)
    text = _HEADING + comments + dumped
    if storage.exists(_RESOLVED):
        found = storage.read(_RESOLVED)
        if (checksum := digest(found.hex())) != _stored(storage).get("checksum"):
            storage.write(copy := f"study-edited-{checksum[:6]}.yaml", found)
            log.warning("%s had been edited, and is kept as %s.", _RESOLVED, copy)
    storage.write(_RESOLVED, text.encode())
    content = {"rules": _RULES, "seconds": seconds, "checksum": digest(text.encode().hex())}
    storage.write_json(DECISIONS, {"format": FORMAT, **content, "decisions": [*map(asdict, decisions)]})


def _stored(storage: Storage) -> dict:
    """What an earlier run wrote down, including the longest time that the study has been planned for."""
    if not storage.exists(DECISIONS):
        return {}
    return check_format(storage.read_json(DECISIONS), FORMAT, f"{storage.location}/{DECISIONS}")
