"""`leadsum run auto`: plan a study from the corpus, the hardware and the time, and say why.

First it decides how many documents there is time to prepare, and prepares them. From an audit of the training
documents it then decides which systems to train. Their settings never depend on the time, so a run with more
of it continues them. The resulting study is written to `study.yaml`, with the reason for each decision.
"""

import logging
import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace

import yaml

from orchestrator.evaluation.lead_bias import WholeDocuments, late_share, whole_documents
from orchestrator.report.outputs import DECISIONS, FORMAT
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Sizes, speed
from orchestrator.stages.cross_validation import pooled_groups
from orchestrator.stages.jobs import WorkerContext
from orchestrator.storage import Storage
from orchestrator.storage.study_folder import claim, describe
from orchestrator.study.hardware import Node
from orchestrator.study.plan import Origin, StudyPlan
from orchestrator.study.scheduler import Executor, StageScheduler
from orchestrator.timing.estimates import check_time, least_seconds, rough_sizes
from orchestrator.tracking.progress import Progress, StageState
from orchestrator.wording import duration, redact
from search_spaces.loading import load_study
from search_spaces.schema import Study
from search_spaces.spaces import StoredModel, complete
from trainables.corpus.store import Corpus
from trainables.errors import InputError, MachineError, counted
from trainables.formats import check_format, digest
from trainables.settings import Params
from trainables.text.sentences import guess_language

AUTO = "auto"
_MAIN = "coverage"  # the system of auto.yaml
_QUICK = "coverage_quick"
_WIDE = "coverage_wide"
_PRETRAINED = "coverage_pretrained"
Changes = dict[str, object]  # dotted keys and their values

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_COVERAGE = {"epochs": 3, "batch_size": 8, "lr": 1e-2, "validations": 1}

_LIMITS = (256_000, 64_000, 16_000, 4_000, 1_000)  # far apart, so that a little more time keeps the sample
_CORPUS_SHARE = 0.4  # of the time, for all that grows with the corpus but training
_AUDITED_WORDS = 600_000
_LANGUAGE_DOCUMENTS = 15
_FEWEST_TRIALS = 2
_QUICK_SECONDS = 10
_LONG_TRIAL_SECONDS = 60
_WIDE_DOCUMENTS = 10_000
_MOST_WIDE_TRIALS = 6  # they differ only by their seeds
_PRETRAINED_SHARE = 0.2  # of the cores' time, for one trial
_EARLY_SHARES = (20, 90)  # % of the documents on which the lead is nearly as good as the oracle
_ROUTING_WORDS = 2_500_000  # that the specialist and the classifier are trained on
_ROUTING_DOCUMENTS = 1000  # fewer teach a classifier nothing
_ROUTING_SECONDS = 900  # of the cores' time
_SMALL_CORPUS = 500  # references in all, of which four fifths are for training
_ENOUGH_VALIDATION = 50  # documents, for a split of the user's own to choose by
_FOLDS = 5

_RESOLVED = "study.yaml"
_HEADING = "# Planned by `leadsum run auto`. Edit it, then: leadsum run THIS_FILE --out ITS_FOLDER\n"

log = logging.getLogger("leadsum")


@dataclass(frozen=True)
class Decision:
    """One choice of `auto`, as the terminal, `study.yaml` and the report show it."""

    topic: str
    choice: str
    reason: str
    settings: Changes = field(default_factory=dict)  # that carry it out

    def sentence(self) -> str:
        return f"{self.topic}: {self.choice}. {self.reason}"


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
    # With less time than before, the plan stays: a smaller one would drop what has been trained.
    seconds = max(base.study.seconds, _stored(storage).get("seconds", 0))
    sizes, slots = rough_sizes(base.study, base.source), executor.slots()
    decisions = [choose_sample(base, sizes, slots, executor.in_process, seconds), *_starting_point(origin)]
    sampled = replace(base, study=load_auto(changes, decisions))
    if is_new:
        costs = sampled.costs(sizes.limited(sampled.study.data.limit))
        check_time(sampled.stages, costs, slots, executor.in_process)
    for decision in decisions:
        log.info("%s", decision.sentence())
    with storage.lock():
        description = claim(storage, sampled.study)
        corpus = _prepare(sampled, storage, executor)
        facts = Facts.of(corpus, base.study.data.language, executor.nodes(), seconds)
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


def _prepare(plan: StudyPlan, storage: Storage, executor: Executor) -> Corpus:
    """Run the study's first stage, which it will then find done."""
    context = StudyContext(study=plan.study, worker=WorkerContext(storage=storage), mapper=executor.mapper)
    stage = plan.stages[0]
    StageScheduler([stage], context, Progress({stage.name: StageState(name=stage.name)})).advance()
    return context.corpus()


def choose_sample(plan: StudyPlan, sizes: Sizes, slots: int, in_process: bool, seconds: float) -> Decision:
    """All the documents, or else the largest sample that leaves most of the time to training."""
    if plan.study.data.limit:
        return Decision(
            "Documents", f"a seeded sample of {plan.study.data.limit:,} of each split", "You set data.limit."
        )

    def least(limit: int | None) -> float:
        return least_seconds(plan.stages, plan.costs(sizes.limited(limit)), slots, in_process)

    options = [None, *(limit for limit in _LIMITS if limit < sizes.train)]
    allowed = min(least(options[-1]) + _CORPUS_SHARE * seconds, seconds)
    limit = next((limit for limit in options if least(limit) <= allowed), options[-1])
    if limit is None:
        return Decision("Documents", "all", "There is time to prepare and to score them.")
    return Decision(
        "Documents",
        f"only a seeded sample of {limit:,} of each split",
        f"Preparing and scoring all of them would take about {duration(least(None))}.",
        {"data.limit": limit},
    )


def _starting_point(origin: Origin) -> list[Decision]:
    """A coverage model is fine-tuned by the usual systems. Any other needs a system of its own."""
    if not isinstance(origin, StoredModel):
        return []
    settings: Changes = {f"systems.{_MAIN}.params.lr": {"loguniform": [5e-4, 1.4e-2], "start": 1e-2}}
    if origin.model != "coverage":
        system = {
            "model": origin.model,
            "trials": 4,
            "params": {"lr": {"loguniform": [3e-5, 3e-3], "start": 3e-4}},
        }
        settings = {f"systems.{origin.model}": system}
    choice = f"{origin.model}, with lower learning rates too"
    return [Decision("Fine-tuning", choice, "init_from names a model.", settings)]


@dataclass(frozen=True)
class SmallCorpus:
    """What decides how a small corpus is cross-validated."""

    is_drawn: bool  # whether leadsum drew the validation split, so that it may be trained on
    groups: int  # of the documents that may be trained on

    @classmethod
    def of(cls, corpus: Corpus) -> "SmallCorpus":
        splits, drawn, _ = corpus.division()
        trainable = None if "validation" in drawn else len(splits["train"])
        return cls("validation" in drawn, len(set(pooled_groups(corpus)[:trainable].tolist())))


@dataclass(frozen=True, kw_only=True)
class Facts:
    """What the decisions are made from: the training documents, the hardware and the time."""

    sizes: Sizes
    audit: WholeDocuments
    late_share: float  # % of the documents, by the labels that a lead classifier would learn
    language: str
    tokenizer: str
    cpus: float
    gpus: float
    seconds: float
    small: SmallCorpus | None = None  # if it gets the plan for small corpora

    @classmethod
    def of(cls, corpus: Corpus, language: str | None, nodes: list[Node], seconds: float) -> "Facts":
        """Audit a sample of the training documents. No test document is looked at."""
        sizes, train = Sizes.of_corpus(corpus), corpus.split("train")
        audited = train.sample(max(100, int(_AUDITED_WORDS / max(sizes.words, 1))))
        sample = train.sample(_LANGUAGE_DOCUMENTS)
        texts = (" ".join(sample.document(index).sentences) for index in range(len(sample)))
        return cls(
            sizes=sizes,
            audit=whole_documents(corpus, [audited], corpus.sentences),
            late_share=late_share(train.proportion),
            language=language or statistics.mode(map(guess_language, texts)),
            tokenizer=corpus.tokenizer,
            cpus=sum(node.cpus * node.count for node in nodes),
            gpus=sum(node.gpus * node.count for node in nodes),
            seconds=seconds,
        )

    @property
    def core_seconds(self) -> float:
        return self.seconds * max(self.cpus, 1)


def decide(study: Study, facts: Facts, changes: Changes) -> Iterator[Decision]:
    """The decisions that follow from the prepared corpus.

    Args:
        study: auto.yaml with the user's changes.
        facts: What is known.
        changes: Those changes, which win over every decision.
    """
    yield _lengths(study, facts)
    yield Decision(
        "Language",
        f"{facts.language}, scored with the {facts.tokenizer} tokenizer",
        "You named it." if study.data.language else "Most of a sample of the training documents are in it.",
    )
    if facts.small:
        recipe = _small_recipe(study, facts, changes)
        yield _overruled(recipe, changes)
        yield _overruled(_cross_validation(load_auto(changes, [recipe]), facts.sizes, facts.small), changes)
        yield _neighbours(study)
        return
    yield _overruled(_trials(study, facts), changes)
    yield _neighbours(study)
    quick = _overruled(_quick_model(study, facts), changes)
    yield quick
    yield _overruled(_wide_model(study, facts), changes)
    if _is_dropped(f"systems.{_PRETRAINED}", changes):  # so that the Hub is not even asked
        yield Decision("Pretrained encoder", "none", "You turned it off.")
    else:
        yield _overruled(_pretrained_encoder(study, facts), changes)
    yield _overruled(_routing(facts, swept=_QUICK if quick.settings else _MAIN), changes)


def _lengths(study: Study, facts: Facts) -> Decision:
    choice = "chosen for each document" if study.length.is_auto else counted(facts.sizes.k, "sentence")
    if study.words:
        choice += f", within {counted(study.words, 'word')}"
    read = (
        "whole documents" if study.max_sentences == "auto" else f"the first {study.max_sentences} sentences"
    )
    lengths = facts.audit["lengths"]
    oracle, document = lengths["oracle"]["sentences"], lengths["document"]["sentences"]
    return Decision(
        "Length",
        f"{choice}, from {read}",
        f"The best summaries take {oracle['mean']:.1f} of a document's {document['mean']:,.0f} sentences on "
        f"average; eight in ten take from {oracle['low']} to {oracle['high']}.",
    )


def _trials(study: Study, facts: Facts) -> Decision:
    """Few validation documents allow few trials, since the best of many would mostly be the luckiest."""
    seconds = _training_seconds(_COVERAGE, study, facts)
    most = max(_FEWEST_TRIALS, round(math.sqrt(facts.sizes.validation * facts.seconds / 60)))
    ensemble = f" The best {study.ensemble.candidates} may join the ensemble." if study.ensemble else ""
    return Decision(
        "Search",
        f"{_MAIN}, on all {facts.sizes.train:,} training documents, for as many trials as fit, up to {most}",
        f"A trial should take about {duration(max(seconds, 1))} on one core of {facts.cpus:g}, and is "
        f"shortened if it would end late.{ensemble}",
        {f"systems.{_MAIN}.trials": most},
    )


def _takes_small_plan(sizes: Sizes, changes: Changes) -> bool:
    is_small = min(sizes.train / 0.8, sizes.train + sizes.validation + sizes.test) < _SMALL_CORPUS
    return is_small and not _is_dropped("cross_validation", changes)


def _small_recipe(study: Study, facts: Facts, changes: Changes) -> Decision:
    """Fixed settings. The steps grow as the root of the documents: 45 for 16, 80 for 50 and 220 for 400."""
    params: Changes = {"batch_size": 4, "validations": 1, "lr": 3e-3 if study.init_from else 1e-2}
    choice = f"{_MAIN}, with fixed settings"
    if (epochs := f"systems.{_MAIN}.params.epochs") in changes:
        params["epochs"] = changes[epochs]
    if not params.get("epochs"):
        params["steps"] = 5 * round(2.3 * math.sqrt(facts.sizes.train))
        choice += f", for {params['steps']} steps"
    return Decision(
        "Search",
        choice,
        f"With {counted(facts.sizes.train, 'training document')}, the best of many trials would be the "
        "luckiest, so the run may end early.",
        {
            f"systems.{_MAIN}": {"model": "coverage", "search": {"own_seeds": True}, "params": params},
            "ensemble": None,
        },
    )


def _cross_validation(study: Study, sizes: Sizes, small: SmallCorpus) -> Decision:
    """A validation split that the user made is never trained on, and decides alone if it is large enough."""
    own = f"Your validation split has {counted(sizes.validation, 'document')}"
    if not study.cross_validation:
        if key := study.needs_validation_split():
            return Decision("Cross-validation", "none", f"It cannot be combined with your {key}.")
        if not small.is_drawn and sizes.validation >= _ENOUGH_VALIDATION:
            return Decision("Cross-validation", "none", f"{own}, which are enough to choose by.")
        if small.groups < 2:
            return Decision("Cross-validation", "none", "The documents are too few to make folds from.")
    folds = max(min(_FOLDS, small.groups), 2)
    choice = f"{folds} folds of the {sizes.train + sizes.validation:,} training and validation documents"
    settings: Changes = {"cross_validation.folds": folds}
    if not small.is_drawn:
        return Decision("Cross-validation", choice, f"{own}, and no model is trained on them.", settings)
    reason = f"{counted(sizes.validation, 'validation document')} would leave the choice to chance."
    return Decision("Cross-validation", f"{choice}, then a refit on all", reason, settings | {"refit": True})


def _neighbours(study: Study) -> Decision:
    if study.defaults.get("neighbours"):
        return Decision("Neighbours", "consulted", "The models will hold the training summaries.")
    return Decision(
        "Neighbours",
        "none",
        "They would put the training summaries into the model. Where sources recur, as one company's calls "
        "do, --set defaults.neighbours=32 can gain about two points.",
    )


def _quick_model(study: Study, facts: Facts) -> Decision:
    """Where a trial is long, a small model goes first."""
    if _training_seconds(_COVERAGE, study, facts) < _LONG_TRIAL_SECONDS:
        return Decision("First model", "the first trial", "It ends within about a minute.")
    params = _COVERAGE | {"epochs": 1}
    share = min(_QUICK_SECONDS / _training_seconds(params, study, facts), 1)
    documents = max(int(share * facts.sizes.train), 1)
    return Decision(
        "First model",
        f"{_QUICK}, in one pass over {counted(documents, 'document')}",
        "The study then has a model early, and knows this machine's speed.",
        {f"systems.{_QUICK}": {"model": "coverage", "documents": documents, "params": params}},
    )


def _wide_model(study: Study, facts: Facts) -> Decision:
    if study.init_from or facts.sizes.train < _WIDE_DOCUMENTS:
        reason = "init_from sets the width." if study.init_from else "It gains only on a larger corpus."
        return Decision("Wider model", "none", reason)
    params = _COVERAGE | {"word_width": 64, "lr": 6e-3}
    seconds = _training_seconds(params, study, facts)
    allowed = min(0.7 * facts.seconds, 0.4 * facts.core_seconds)
    cost = f"A trial should take about {duration(seconds)}"
    if seconds > allowed:
        return Decision("Wider model", "none", f"{cost}, where {duration(allowed)} could be spared.")
    trials = min(int(0.4 * facts.core_seconds / seconds), _MOST_WIDE_TRIALS)
    system = {"model": "coverage", "trials": trials, "params": params}
    return Decision("Wider model", f"{_WIDE}, twice as wide", f"{cost}.", {f"systems.{_WIDE}": system})


def _pretrained_encoder(study: Study, facts: Facts) -> Decision:
    """A transformer joins the study if a trial with it fits the time, and the Hub can be reached."""
    name = ENGLISH_ENCODER if facts.language == "en" else MULTILINGUAL_ENCODER
    params = _COVERAGE | {"encoder": "transformer", "pretrained": name, "pooling": "mean", "window": 256}
    system: dict[str, object] = {"model": "coverage", "params": params}
    if facts.gpus:
        params |= {"pretrained_lr": 2e-5}
        system |= {"trials": int(facts.gpus), "resources": {"gpus_per_worker": 1}}
        choice, allowed = f"{name}, fine-tuned on a GPU", 0.7 * facts.seconds
    else:
        params |= {"frozen": True}
        choice, allowed = f"{name}, frozen", min(_PRETRAINED_SHARE * facts.core_seconds, 0.5 * facts.seconds)
    seconds = _training_seconds(params, study, facts, on_gpu=facts.gpus > 0)
    cost = f"A trial with it should take about {duration(seconds)}"
    if seconds > allowed:
        return Decision("Pretrained encoder", "none", f"{cost}, where {duration(allowed)} could be spared.")
    from trainables.encoders.hub import current_commit

    try:
        current_commit(name)
    except (InputError, MachineError) as error:
        return Decision("Pretrained encoder", "none", str(error))
    return Decision("Pretrained encoder", choice, f"{cost}.", {f"systems.{_PRETRAINED}": system})


def _routing(facts: Facts, swept: str) -> Decision:
    """LeadClassifySum can only gain where the lead suits some of the documents, but not nearly all."""
    early, lead = 100 - facts.late_share, f"Lead-{facts.sizes.k}"
    finding = f"{lead} comes near the best summary of its length on {early:.0f}% of the training documents"
    if early < _EARLY_SHARES[0]:
        return Decision("LeadClassifySum", "not searched", f"{finding}, too few to route to it.")
    if early > _EARLY_SHARES[1]:
        return Decision("LeadClassifySum", "not searched", f"{finding}, which leaves too few to route away.")
    if facts.sizes.train < _ROUTING_DOCUMENTS or facts.core_seconds < _ROUTING_SECONDS:
        lacking = "documents" if facts.sizes.train < _ROUTING_DOCUMENTS else "time"
        return Decision(
            "LeadClassifySum", "not searched", f"{finding}, but a classifier needs more {lacking}."
        )
    documents = max(_ROUTING_DOCUMENTS, int(_ROUTING_WORDS / facts.sizes.words))
    late = {"model": "coverage", "documents": documents, "params": _COVERAGE | {"epochs": 1}}
    searched = {
        "epochs": 1,
        "threshold": {"uniform": [0.6, 0.9], "start": 0.75},
        "removal": {"choice": [0, 0.2, 0.3, 0.5], "start": 0},
    }
    assembly = {
        "sweep": swept,
        "late": late,
        "classifier": {"trials": 8, "documents": documents, "params": searched},
    }
    return Decision("LeadClassifySum", "searched", f"{finding}.", {"assembly": assembly})


def _training_seconds(params: Params, study: Study, facts: Facts, on_gpu: bool = False) -> float:
    """The estimated time of one worker for a coverage trial with these parameters."""
    params = {name: value for name, value in study.defaults.items() if isinstance(value, int)} | params
    each = speed("coverage", complete("coverage", params)[0], facts.sizes, on_gpu)
    return params["epochs"] * facts.sizes.train * each.train / 1000


def load_auto(changes: Changes, decisions: Sequence[Decision] = ()) -> Study:
    """auto.yaml, overridden by the decisions, and those by the user's changes to what has been planned."""
    own = {key: value for key, value in changes.items() if _applies(key, decisions)}
    planned: Changes = {}  # first, what the user's changes rule out of auto.yaml
    if any(key.split(".")[0] == "cross_validation" and own[key] is not None for key in own):
        planned["ensemble"] = None
    if own.get(f"systems.{_MAIN}.params.steps"):
        planned[f"systems.{_MAIN}.params.epochs"] = None
    planned |= {key: value for decision in decisions for key, value in decision.settings.items()}
    dropped = {key for key in own if own[key] is None and planned.get(key) is not None}
    settings = {key: value for key, value in planned.items() if key not in own} | own  # the user's come last
    study = load_study(AUTO, {key: value for key, value in settings.items() if key not in dropped})
    systems = dict(sorted(study.systems.items(), key=lambda item: item[0] != _QUICK))  # it has to start first
    return study.model_copy(update={"systems": systems})


def _overruled(decision: Decision, changes: Changes) -> Decision:
    """The decision as it stands once the user's changes, which win over it, have been made."""
    if any(_is_dropped(key, changes) for key, value in decision.settings.items() if value is not None):
        return Decision(decision.topic, "none", "You turned it off.")
    own = [
        key for key in changes if any(f"{key}.".startswith(f"{planned}.") for planned in decision.settings)
    ]
    yours = " and ".join(f"{key}={changes[key]}" for key in own)
    return replace(decision, choice=f"{decision.choice}, but with your {yours}") if own else decision


def _is_dropped(key: str, changes: Changes) -> bool:
    """Whether the user has set this key, or one that holds it, to null."""
    return any(value is None and f"{key}.".startswith(f"{own}.") for own, value in changes.items())


def _applies(key: str, decisions: Sequence[Decision]) -> bool:
    """False for a key of a system that `auto` only sometimes adds, and that these decisions do not add."""
    system = ".".join(key.split(".")[:2])
    is_optional = system in [f"systems.{name}" for name in (_QUICK, _WIDE, _PRETRAINED)]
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
    content = {"seconds": seconds, "checksum": digest(text.encode().hex())}
    storage.write_json(DECISIONS, {"format": FORMAT, **content, "decisions": [*map(asdict, decisions)]})


def _stored(storage: Storage) -> dict:
    """What an earlier run wrote down, including the longest time that the study has been planned for."""
    if not storage.exists(DECISIONS):
        return {}
    return check_format(storage.read_json(DECISIONS), FORMAT, f"{storage.location}/{DECISIONS}")
