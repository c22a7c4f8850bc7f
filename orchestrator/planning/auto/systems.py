"""The systems that may be added. Their settings never depend on the time, so more of it continues them."""

from orchestrator.planning.auto.decisions import PRETRAINED, QUICK, WIDE, Decision
from orchestrator.planning.auto.facts import Facts
from orchestrator.planning.speeds import speed
from orchestrator.tracking.wording import duration
from search_spaces.components import complete
from search_spaces.schema import Study
from trainables.errors import InputError, MachineError
from trainables.settings import Params
from trainables.wording import counted

ENGLISH_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL_ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
COVERAGE = {"epochs": 3, "batch_size": 8, "lr": 1e-2, "validations": 1}
_QUICK_SECONDS = 10
_LONG_TRIAL_SECONDS = 60
_WIDE_DOCUMENTS = 10_000
_MOST_WIDE_TRIALS = 6  # they differ only by their seeds
_PRETRAINED_SHARE = 0.2  # of the cores' time, for one trial
_EARLY_SHARES = (20, 90)  # % of the documents on which the lead is nearly as good as the oracle
_ROUTING_WORDS = 2_500_000  # that the specialist and the classifier are trained on
_ROUTING_DOCUMENTS = 1000  # fewer teach a classifier nothing
_ROUTING_SECONDS = 900  # of the cores' time


def quick_model(study: Study, facts: Facts) -> Decision:
    if training_seconds(COVERAGE, study, facts) < _LONG_TRIAL_SECONDS:
        return Decision("First model", "the first trial", "It ends within about a minute.")
    params = COVERAGE | {"epochs": 1}
    share = min(_QUICK_SECONDS / training_seconds(params, study, facts), 1)
    documents = max(int(share * facts.sizes.train), 1)
    return Decision(
        "First model",
        f"{QUICK}, in one pass over {counted(documents, 'document')}",
        "The study then has a model early, and knows this machine's pace.",
        {f"systems.{QUICK}": {"model": "coverage", "documents": documents, "params": params}},
    )


def wide_model(study: Study, facts: Facts) -> Decision:
    if study.init_from or facts.sizes.train < _WIDE_DOCUMENTS:
        reason = "init_from sets the width." if study.init_from else "It gains only on a larger corpus."
        return Decision("Wider model", "none", reason)
    params = COVERAGE | {"word_width": 64, "lr": 6e-3}
    seconds, allowed = (
        training_seconds(params, study, facts),
        min(0.7 * facts.seconds, 0.4 * facts.core_seconds),
    )
    cost = f"A trial should take about {duration(seconds)}"
    if seconds > allowed:
        return Decision("Wider model", "none", f"{cost}, where {duration(allowed)} could be spared.")
    trials = min(int(0.4 * facts.core_seconds / seconds), _MOST_WIDE_TRIALS)
    system = {"model": "coverage", "trials": trials, "params": params}
    return Decision("Wider model", f"{WIDE}, twice as wide", f"{cost}.", {f"systems.{WIDE}": system})


def pretrained_encoder(study: Study, facts: Facts) -> Decision:
    name = ENGLISH_ENCODER if facts.language == "en" else MULTILINGUAL_ENCODER
    params = COVERAGE | {"encoder": "transformer", "pretrained": name, "pooling": "mean", "window": 256}
    system: dict[str, object] = {"model": "coverage", "params": params}
    if facts.gpus:
        params |= {"pretrained_lr": 2e-5}
        system |= {"trials": int(facts.gpus), "resources": {"gpus_per_worker": 1}}
        choice, allowed = f"{name}, fine-tuned on a GPU", 0.7 * facts.seconds
    else:
        params |= {"frozen": True}
        choice, allowed = f"{name}, frozen", min(_PRETRAINED_SHARE * facts.core_seconds, 0.5 * facts.seconds)
    seconds = training_seconds(params, study, facts, on_gpu=facts.gpus > 0)
    cost = f"A trial with it should take about {duration(seconds)}"
    if seconds > allowed:
        return Decision("Pretrained encoder", "none", f"{cost}, where {duration(allowed)} could be spared.")
    from trainables.encoders.hub import current_commit

    try:
        current_commit(name)
    except (InputError, MachineError) as error:
        return Decision("Pretrained encoder", "none", str(error))
    return Decision("Pretrained encoder", choice, f"{cost}.", {f"systems.{PRETRAINED}": system})


def routing(facts: Facts, swept: str) -> Decision:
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
    late = {"model": "coverage", "documents": documents, "params": COVERAGE | {"epochs": 1}}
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


def training_seconds(params: Params, study: Study, facts: Facts, on_gpu: bool = False) -> float:
    params = {name: value for name, value in study.defaults.items() if isinstance(value, int)} | params
    each = speed("coverage", complete("coverage", params)[0], facts.sizes, on_gpu)
    return params["epochs"] * facts.sizes.train * each.train / 1000
