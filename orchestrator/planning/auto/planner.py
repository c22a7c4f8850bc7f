"""From the facts to the decisions."""

import math
from collections.abc import Iterator

from orchestrator.planning.auto.decisions import (
    MAIN,
    PRETRAINED,
    QUICK,
    Changes,
    Decision,
    is_dropped,
    overruled,
)
from orchestrator.planning.auto.facts import Facts
from orchestrator.planning.auto.systems import (
    COVERAGE,
    pretrained_encoder,
    quick_model,
    routing,
    training_seconds,
    wide_model,
)
from orchestrator.tracking.wording import duration
from search_spaces.earlier_study import EarlierStudy
from search_spaces.schema import Study
from search_spaces.stored_model import StoredModel
from trainables.wording import counted

_FEWEST_TRIALS = 2


def decide(study: Study, facts: Facts, changes: Changes) -> Iterator[Decision]:
    """`study` is auto.yaml with the user's `changes`, which win over all of these."""
    yield _lengths(study, facts)
    yield Decision(
        "Language",
        f"{facts.language}, scored with the {facts.tokenizer} tokenizer",
        "You named it." if study.data.language else "Most of a sample of the training documents are in it.",
    )
    yield overruled(_trials(study, facts), changes)
    yield _neighbours(study)
    quick = overruled(quick_model(study, facts), changes)
    yield quick
    yield overruled(wide_model(study, facts), changes)
    if is_dropped(f"systems.{PRETRAINED}", changes):  # so that the Hub is not even asked
        yield Decision("Pretrained encoder", "none", "You turned it off.")
    else:
        yield overruled(pretrained_encoder(study, facts), changes)
    yield overruled(routing(facts, swept=QUICK if quick.settings else MAIN), changes)


def starting_point(origin: StoredModel | EarlierStudy | None) -> list[Decision]:
    """A coverage model is fine-tuned by the usual systems. Any other needs a system of its own."""
    if not isinstance(origin, StoredModel):
        return []
    settings: Changes = {f"systems.{MAIN}.params.lr": {"loguniform": [5e-4, 1.4e-2], "start": 1e-2}}
    if origin.model != "coverage":
        system = {
            "model": origin.model,
            "trials": 4,
            "params": {"lr": {"loguniform": [3e-5, 3e-3], "start": 3e-4}},
        }
        settings = {f"systems.{origin.model}": system}
    return [
        Decision(
            "Fine-tuning",
            f"{origin.model}, with lower learning rates too",
            "init_from names a model.",
            settings,
        )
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


def _neighbours(study: Study) -> Decision:
    if study.defaults.get("neighbours"):
        return Decision("Neighbours", "consulted", "The models will hold the training summaries.")
    return Decision(
        "Neighbours",
        "none",
        "They would put the training summaries into the model. Where sources recur, as one company's calls "
        "do, --set defaults.neighbours=32 can gain about two points.",
    )


def _trials(study: Study, facts: Facts) -> Decision:
    """Among many trials on few validation documents, the best is mostly the luckiest. So those limit them."""
    seconds = training_seconds(COVERAGE, study, facts)
    most = max(_FEWEST_TRIALS, round(math.sqrt(facts.sizes.validation * facts.seconds / 60)))
    ensemble = f" The best {study.ensemble.candidates} may join the ensemble." if study.ensemble else ""
    return Decision(
        "Search",
        f"{MAIN}, on all {facts.sizes.train:,} training documents, for as many trials as fit, up to {most}",
        f"A trial should take about {duration(max(seconds, 1))} on one core of {facts.cpus:g}, and is "
        f"shortened if it would end late.{ensemble}",
        {f"systems.{MAIN}.trials": most},
    )
