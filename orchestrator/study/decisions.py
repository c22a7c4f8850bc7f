"""The rules by which `auto` plans a study: a function for each decision, from the facts about the corpus.

What a trial is trained with never depends on the time, only how many there are. So a longer run continues.
"""

import math
import statistics
from dataclasses import dataclass, field

from orchestrator.evaluation.lead_bias import WholeDocuments, late_share, whole_documents
from orchestrator.stages.costs import Sizes, speed
from orchestrator.stages.cross_validation import pooled_groups
from orchestrator.study.hardware import Node
from orchestrator.study.plan import Origin, StudyPlan
from orchestrator.timing.estimates import least_seconds, start_seconds
from orchestrator.wording import duration
from search_spaces.schema import Study
from search_spaces.spaces import StoredModel, complete
from trainables.corpus.store import Corpus
from trainables.errors import InputError, MachineError, counted
from trainables.settings import Params
from trainables.text.sentences import guess_language

MAIN = "coverage"  # the system of auto.yaml
QUICK = "coverage_quick"
PRETRAINED = "coverage_pretrained"
Changes = dict[str, object]  # dotted keys and their values

# From the cheapest up, with the learning rate to try first.
ENGLISH_ENCODERS = {
    "sentence-transformers/all-MiniLM-L6-v2": 1e-4,
    "sentence-transformers/all-MiniLM-L12-v2": 1e-4,
    "distilbert/distilbert-base-uncased": 5e-5,
    "FacebookAI/roberta-base": 3e-5,
}
MULTILINGUAL_ENCODERS = {
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": 1e-4,
    "FacebookAI/xlm-roberta-base": 3e-5,
}
_COVERAGE = {"epochs": 3, "batch_size": 8, "lr": 1e-2, "validations": 1}
_SOAP = {"optimizer": "soap", "momentum": 0.95}
_PRETRAINED_SPACE = {
    "warm_start": {"choice": [True, False], "start": True},
    "lr": {"loguniform": [1e-3, 1e-2], "start": 3e-3},
    "pretrained_lr": {"loguniform": [2e-5, 3e-4], "start": 1e-4},
    "affinity_loss": {"loguniform": [2, 15], "start": 5},
    "bigram_loss": {"loguniform": [0.4, 2.5], "start": 1},
}

_LIMITS = (256_000, 64_000, 16_000, 4_000, 1_000)  # far apart, so that a little more time keeps the sample
_CORPUS_SHARE = 0.4  # of the time, for all that grows with the corpus but training
_AUDITED_WORDS = 600_000
_LANGUAGE_DOCUMENTS = 15
_FEWEST_TRIALS = 2
_MOST_BASE_TRIALS = 8
_BASE_SECONDS = 120
_TRIALS_FOR_RUNGS = (20, 100)  # full trials that the time must allow, for one rung and for two
_QUICK_SECONDS = 10
_LONG_TRIAL_SECONDS = 60
_LARGE_CORPUS = 10_000  # training documents, which fill a wide network, and an encoder in one epoch
_MUCH_TEXT = 1_000_000  # training words. With fewer, a closer fit only overfits sooner.
_TRAINING_SHARE = 0.75  # of the time, for the base and the encoder
_MOST_PRETRAINED_TRIALS = 16
_MOST_WORKERS = 8  # of a trial, which share a batch
_EARLY_SHARES = (20, 90)  # % of the documents on which the lead is nearly as good as the oracle
_ROUTING_WORDS = 2_500_000  # that the specialist and the classifier are trained on
_ROUTING_DOCUMENTS = 1000  # fewer teach a classifier nothing
_ROUTING_SECONDS = 900  # of the cores' time
_ENOUGH_VALIDATION = 50  # documents, for a split of the user's own to choose by
_FOLDS = 5


@dataclass(frozen=True)
class Decision:
    """One choice of `auto`, as the terminal, `study.yaml` and the report show it."""

    topic: str
    choice: str
    reason: str
    settings: Changes = field(default_factory=dict)  # that carry it out

    def sentence(self) -> str:
        return f"{self.topic}: {self.choice}. {self.reason}"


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
    stored: str | None = None  # the kind of model that `init_from` names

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

    @property
    def is_large(self) -> bool:
        return self.sizes.train >= _LARGE_CORPUS

    @property
    def training_words(self) -> float:
        return self.sizes.train * self.sizes.words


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


def choose_start(origin: Origin) -> list[Decision]:
    """A coverage model is fine-tuned by the usual system. Any other needs a system of its own."""
    if not isinstance(origin, StoredModel):
        return []
    name, rates = origin.model, {"loguniform": [3e-5, 3e-3], "start": 3e-4}
    system = {"model": origin.model, "trials": 4, "params": {"lr": rates}}
    if origin.model == "pretrained_coverage":
        name, params = PRETRAINED, {"lr": rates, "batch_size": 8, "validations": 1}
        system |= {"inputs": {"base": MAIN}, "params": params}
    settings: Changes = {f"systems.{name}": system}
    if origin.model == "coverage":
        settings = {
            f"systems.{MAIN}.params.lr": {"loguniform": [5e-4, 1.4e-2], "start": 1e-2},
            f"systems.{MAIN}.params.word_width": origin.params["word_width"],
            f"systems.{MAIN}.portfolio": [],
        }
    choice = f"{origin.model}, with lower learning rates too"
    return [Decision("Fine-tuning", choice, "init_from names a model.", settings)]


def choose_lengths(study: Study, facts: Facts) -> Decision:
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


def choose_network(facts: Facts) -> Decision:
    """More text supports a larger network, and an optimiser that fits it more closely."""
    if facts.stored == "coverage":
        return Decision("Network", "that of the stored model", "init_from names one.")
    words = f"The training documents hold about {facts.training_words / 1e6:,.1f} million words."
    if not (params := _closer_fit(facts)):
        return Decision("Network", "the plain one, trained by AdamW", words)
    settings: Changes = {f"systems.{MAIN}.params.{name}": value for name, value in params.items()}
    if facts.is_large:
        settings[f"systems.{MAIN}.params.word_width"] = {"choice": [64, 32], "start": 64}
        settings[f"systems.{MAIN}.portfolio"] = [{"lr": 8e-3}, {"lr": 6e-3}]
    return Decision("Network", "with a refinement, trained by SOAP", words, settings)


def _closer_fit(facts: Facts) -> Params:
    """How the light model's first trial differs from that of auto.yaml."""
    if facts.training_words < _MUCH_TEXT or facts.stored == "coverage":
        return {}
    return _SOAP | {"refinements": 1} | ({"word_width": 64} if facts.is_large else {"batch_size": 4})


def _trial_seconds(study: Study, facts: Facts) -> float:
    """Of the light model's first trial."""
    return _training_seconds("coverage", _COVERAGE | _closer_fit(facts), study, facts)


def choose_search(study: Study, facts: Facts, is_base: bool) -> Decision:
    """Few validation documents allow few trials, since the best of many would mostly be the luckiest.

    As an encoder's base it gets a number that more time does not change, so that the base stays the same.
    """
    seconds = _trial_seconds(study, facts)
    most = max(_FEWEST_TRIALS, round(math.sqrt(facts.sizes.validation * facts.seconds / 60)))
    choice = f"as many trials as fit, up to {most}"
    settings: Changes = {}
    if is_base:
        most = settings[f"systems.{MAIN}.search.min_trials"] = _base_trials(seconds, facts)
        choice = counted(most, "trial")
    elif rungs := _rungs(facts.core_seconds / seconds, facts.sizes):
        choice += ", of settings that shorter trainings have screened"
        settings[f"systems.{MAIN}.search.rungs"] = rungs
    return Decision(
        "Search",
        f"{MAIN}, on all {facts.sizes.train:,} training documents, for {choice}",
        f"A trial should take about {duration(max(seconds, 1))} on one core of {facts.cpus:g}, and is "
        "shortened if it would end late.",
        {f"systems.{MAIN}.trials": most, **settings},
    )


def _base_trials(seconds: float, facts: Facts) -> int:
    """One for each core, or as many of this length as end within about two minutes."""
    rounds = max(round(_BASE_SECONDS / seconds), 1)
    return max(_FEWEST_TRIALS, min(rounds * int(facts.cpus), _MOST_BASE_TRIALS))


def _rungs(affordable: float, sizes: Sizes) -> list[Changes]:
    """Successive halving, given how many full trials are affordable. A few are best spent unscreened."""
    last: Changes = {"params": {"epochs": 1}}
    first = last | {"documents": max(sizes.train // 3, 1)}
    return [first, last][: sum(affordable >= least for least in _TRIALS_FOR_RUNGS)]


def choose_small_recipe(study: Study, facts: Facts, changes: Changes) -> Decision:
    """Fixed settings. The steps grow as the root of the documents: 45 for 16, 80 for 50 and 220 for 400."""
    params: Changes = {"batch_size": 4, "validations": 1, "lr": 3e-3 if study.init_from else 1e-2}
    if not study.init_from and not any(key.endswith(".encoder") for key in changes):
        params |= {"dropout": 0.5, "weight_decay": 1.0}  # the dropout is the light encoder's
    choice = f"{MAIN}, with fixed settings"
    if (epochs := f"systems.{MAIN}.params.epochs") in changes:
        params["epochs"] = changes[epochs]
    if not params.get("epochs"):
        params["steps"] = 5 * round(2.3 * math.sqrt(facts.sizes.train))
        choice += f", for {params['steps']} steps"
    return Decision(
        "Search",
        choice,
        f"With {counted(facts.sizes.train, 'training document')}, the best of many trials would be the "
        "luckiest, so the run may end early.",
        {f"systems.{MAIN}": {"model": "coverage", "search": {"own_seeds": True}, "params": params}},
    )


def choose_folds(study: Study, sizes: Sizes, small: SmallCorpus) -> Decision:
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


def choose_neighbours(study: Study) -> Decision:
    if study.defaults.get("neighbours"):
        return Decision("Neighbours", "consulted", "The models will hold the training summaries.")
    return Decision(
        "Neighbours",
        "none",
        "They would put the training summaries into the model. Where sources recur, as one company's calls "
        "do, --set defaults.neighbours=32 can gain about two points.",
    )


def choose_first_model(study: Study, facts: Facts) -> Decision:
    """Where a trial is long, a small model goes first."""
    if _trial_seconds(study, facts) < _LONG_TRIAL_SECONDS:
        return Decision("First model", "the first trial", "It ends within about a minute.")
    params = _COVERAGE | {"epochs": 1}
    share = min(_QUICK_SECONDS / _training_seconds("coverage", params, study, facts), 1)
    documents = max(int(share * facts.sizes.train), 1)
    return Decision(
        "First model",
        f"{QUICK}, in one pass over {counted(documents, 'document')}",
        "The study then has a model early, and knows this machine's speed.",
        {f"systems.{QUICK}": {"model": "coverage", "documents": documents, "params": params}},
    )


def choose_encoder(study: Study, facts: Facts) -> Decision:
    """Encoders are fine-tuned if one trial with the smallest fits the time, and the Hub can be reached."""
    encoders = ENGLISH_ENCODERS if facts.language == "en" else MULTILINGUAL_ENCODERS
    smallest, first = next(iter(encoders)), _encoder_settings(facts)
    params = first | {"pretrained": smallest}
    seconds = _training_seconds("pretrained_coverage", params, study, facts, on_gpu=facts.gpus > 0)
    light = _trial_seconds(study, facts)
    base = light * math.ceil(_base_trials(light, facts) / max(facts.cpus, 1))
    slots, allowed = max(int(facts.gpus or facts.cpus), 1), max(_TRAINING_SHARE * facts.seconds - base, 1)
    workers = min(math.ceil(seconds / allowed), slots, _MOST_WORKERS, first["batch_size"])
    whole = seconds / workers + start_seconds(workers)
    where = counted(workers, "GPU" if facts.gpus else "core")
    cost = f"The first trial should take about {duration(whole)} on {where}"
    if whole > allowed:  # part of an epoch gains nothing, and would take its time from the base
        return Decision("Pretrained encoder", "none", f"{cost}, where {duration(allowed)} could be spared.")
    if error := _hub_error(smallest):
        return Decision("Pretrained encoder", "none", error)
    lacking = [name for name in encoders if _hub_error(name)]
    encoders = {name: rate for name, rate in encoders.items() if name not in lacking}

    portfolio = [{"pretrained": name, "pretrained_lr": rate} for name, rate in encoders.items()]
    if not facts.is_large:  # which a new network learns in the same epochs as the encoder
        portfolio = [portfolio[0], *(entry | {"warm_start": False, "lr": 1e-2} for entry in portfolio)]
    epochs = {"integers": [1, 3], "start": first["epochs"]}
    affordable = slots * allowed / seconds
    system = {
        "model": "pretrained_coverage",
        "inputs": {"base": MAIN},
        "trials": min(math.ceil(1.5 * affordable), _MOST_PRETRAINED_TRIALS),
        "resources": {"workers": workers, "gpus_per_worker": min(facts.gpus, 1)},
        "search": {
            "pruning": False,
            "own_seeds": True,
            "patience": 6,
            "sampler_options": {"n_startup_trials": 2},  # or a worker would wait for the largest encoder
            "rungs": _rungs(affordable, facts.sizes),
        },
        "params": first | _PRETRAINED_SPACE | {"pretrained": {"choice": [*encoders]}, "epochs": epochs},
        "portfolio": portfolio,
    }
    choice = f"{smallest}, and larger ones as the time allows, fine-tuned word by word"
    reason = f"{cost}." + (f" The Hub did not answer for {' or '.join(lacking)}." if lacking else "")
    return Decision("Pretrained encoder", choice, reason, {f"systems.{PRETRAINED}": system})


def _encoder_settings(facts: Facts) -> Params:
    """A large corpus is read once, and less of each document. A CPU gets all that makes training cheaper.

    The embeddings are never trained, since the rows that changed would give away the corpus's rare words.
    """
    is_large = facts.is_large
    words = max(150 if is_large else 200, 50 * math.ceil(2 * facts.sizes.reference_words / 50))
    usual: Params = {"epochs": 1 if is_large else 2, "batch_size": 16 if is_large else 8, "validations": 1}
    if facts.training_words >= _MUCH_TEXT:
        usual |= _SOAP | ({} if is_large or facts.gpus else {"batch_size": 4})
    if facts.gpus:
        return usual | {"shortlist_words": 4 * words, "trained_layers": 12}
    cheaper = {"window": 128 if is_large else 256, "pretrained_dropout": 0, "trained_layers": 6}
    return usual | cheaper | {"shortlist_words": words}


def _hub_error(name: str) -> str | None:
    from trainables.encoders.hub import current_commit

    try:
        current_commit(name)
    except (InputError, MachineError) as error:
        return str(error)
    return None


def choose_routing(facts: Facts, swept: str) -> Decision:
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


def _training_seconds(model: str, params: Params, study: Study, facts: Facts, on_gpu: bool = False) -> float:
    """The estimated time of one worker for a trial with these parameters."""
    params = {name: value for name, value in study.defaults.items() if isinstance(value, int)} | params
    each = speed(model, complete(model, params)[0], facts.sizes, on_gpu)
    return params["epochs"] * facts.sizes.train * each.train / 1000
