"""Which systems to train. No system's settings depend on the time, so more of it continues their searches."""

import math
from collections.abc import Iterator

from orchestrator.planning.auto.decisions import MAIN, PRETRAINED, QUICK, Decision
from orchestrator.planning.auto.facts import Facts
from orchestrator.planning.speeds import speed
from orchestrator.tracking.wording import duration
from search_spaces.components import complete
from search_spaces.earlier_study import EarlierStudy
from search_spaces.schema import Study
from search_spaces.stored_model import StoredModel
from trainables.errors import InputError, MachineError
from trainables.settings import Params
from trainables.wording import counted

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
_COVERAGE = {"epochs": 3, "batch_size": 8, "lr": 1e-2, "validations": 1}
_FEWEST_TRIALS = 2
_QUICK_SECONDS = 10
_LONG_TRIAL_SECONDS = 60
_PRETRAINED_SHARE = 0.2  # of the cores' time, for one trial
_EARLY_SHARE = 25  # % of the documents on which the lead is nearly as good as the oracle
_ROUTING_WORDS = 2_500_000  # that the specialist and the classifier are trained on
_ROUTING_DOCUMENTS = 1000  # fewer teach a classifier nothing
_ROUTING_SECONDS = 900  # of the cores' time


def decide(study: Study, facts: Facts) -> Iterator[Decision]:
    """`study` is auto.yaml with the user's own settings, which win over all of these."""
    yield _lengths(study, facts)
    yield Decision(
        "Language",
        f"{facts.language}, scored with the {facts.tokenizer} tokenizer",
        "You named it." if study.data.language else "Most of a sample of the training documents are in it.",
    )
    yield _trials(study, facts)
    quick = _quick(study, facts)
    yield quick
    yield _pretrained(study, facts)
    yield _routing(facts, swept=QUICK if quick.settings else MAIN)


def starting_point(origin: StoredModel | EarlierStudy | None) -> list[Decision]:
    """A coverage model is fine-tuned by the usual systems. Any other needs a system of its own."""
    if not isinstance(origin, StoredModel) or origin.model == "coverage":
        return []
    system = {
        "model": origin.model,
        "trials": 4,
        "params": {"lr": {"loguniform": [1e-5, 3e-3], "start": 3e-4}},
    }
    return [
        Decision("Fine-tuning", origin.model, "init_from names one.", {f"systems.{origin.model}": system})
    ]


def _lengths(study: Study, facts: Facts) -> Decision:
    choice = "chosen for each document" if study.has_auto_length else counted(facts.sizes.k, "sentence")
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
    """Among many trials on few validation documents, the best is mostly the luckiest. So those limit them."""
    seconds = _training_seconds(_COVERAGE, study, facts)
    most = max(_FEWEST_TRIALS, round(math.sqrt(facts.sizes.validation * facts.seconds / 60)))
    ensemble = f" The best {study.ensemble.candidates} may join the ensemble." if study.ensemble else ""
    return Decision(
        "Search",
        f"{MAIN}, on all {facts.sizes.train:,} training documents, for as many trials as fit, up to {most}",
        f"A trial should take about {duration(max(seconds, 1))} on one core of {facts.cpus:g}, and is "
        f"shortened if it would end late.{ensemble}",
        {f"systems.{MAIN}.trials": most},
    )


def _quick(study: Study, facts: Facts) -> Decision:
    if _training_seconds(_COVERAGE, study, facts) < _LONG_TRIAL_SECONDS:
        return Decision("First model", "the first trial", "It ends within about a minute.")
    params = _COVERAGE | {"epochs": 1}
    share = min(_QUICK_SECONDS / _training_seconds(params, study, facts), 1)
    documents = max(int(share * facts.sizes.train), 1)
    return Decision(
        "First model",
        f"{QUICK}, in one pass over {counted(documents, 'document')}",
        "The study then has a model early, and knows this machine's pace.",
        {f"systems.{QUICK}": {"model": "coverage", "documents": documents, "params": params}},
    )


def _pretrained(study: Study, facts: Facts) -> Decision:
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
    return Decision("Pretrained encoder", choice, f"{cost}.", {f"systems.{PRETRAINED}": system})


def _routing(facts: Facts, swept: str) -> Decision:
    early, lead = 100 - facts.audit["late_share"], f"Lead-{facts.audit['lead_sentences']}"
    finding = f"{lead} comes near the best summary on {early:.0f}% of the training documents"
    if early < _EARLY_SHARE:
        return Decision("LeadClassifySum", "not searched", f"{finding}, too few to route to it.")
    if early > 100 - _EARLY_SHARE / 2:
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
    params = {name: value for name, value in study.defaults.items() if isinstance(value, int)} | params
    each = speed("coverage", complete("coverage", params)[0], facts.sizes, on_gpu)
    return params["epochs"] * facts.sizes.train * each.train / 1000
