"""The model card: the README.md of a model's folder, in the format of the Hugging Face Hub.

The settings come from the folder's `model.json`, and the data and the scores from the study's results. A card
gets published, so it names the corpus but not its path.
"""

import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePosixPath

import yaml

from orchestrator.storage.results import (
    Results,
    ScoreSummary,
    ensemble_members,
    is_model_labelled,
    objective_of,
    objective_result,
)
from search_spaces.schema import Data
from trainables.errors import counted
from trainables.metrics import decimals
from trainables.model_folder import (
    CARD,
    DESCRIPTION,
    ENSEMBLE,
    UNTRAINED,
    ModelDescription,
    read_model_description,
    stored_length,
)
from trainables.rouge.objective import MEAN_ROUGE

_ROUGE = {"ROUGE-1": "rouge1", "ROUGE-2": "rouge2", "ROUGE-Lsum": "rougeLsum"}
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_LOADING = """\
```python
import leadsum

model = leadsum.load_model("path/to/this/folder")  # or its name on the Hub, as "owner/name@revision"
print(model.summarize(article).sentences)
print(model.summarize(article, words=60).sentences)
```

```sh
leadsum summarize path/to/this/folder article.txt
```

`model.json` holds a checksum of each of the model's files, and loading checks them. This card has none, so
you may edit it."""
_MODEL_LABELLED = (
    "**It has model-labelled references,** and a score against those is agreement with the teacher that wrote"
    " them. They are counted under Limits."
)
_HOLDS_SUMMARIES = (
    "**This model holds its training summaries, and keywords of their documents.** It was trained with"
    " `neighbours`, which stores their words as hashes. Anyone with a word list can read them back, so share"
    " the model only as you would share the corpus."
)


def write_model_card(folder: Path, system: str, results: Results, data: Data) -> None:
    """Write `README.md` into a model folder. The same model and results always give the same text.

    Args:
        folder: The model's.
        system: Its name in `results`.
        results: Of the study that trained it.
        data: That study's settings for its corpus.
    """
    stored = read_model_description(folder)
    nested = {
        path.parent.relative_to(folder).as_posix(): read_model_description(path.parent)
        for path in sorted(folder.glob(f"*/**/{DESCRIPTION}"))
    }
    params = [part.get("params", {}) for part in (stored, *nested.values())]
    corpus = PurePosixPath(data.path).name if data.path else "leadsum's synthetic sample"
    entry = results["systems"][system]
    scores = {split: s for split, s in (("validation", entry["validation"]), ("test", entry["test"])) if s}

    metadata: dict[str, object] = {
        "library_name": "leadsum",
        "pipeline_tag": "summarization",
        "tags": ["extractive-summarization", stored["model"]],
        "metrics": ["rouge"],
    }
    if data.language:
        metadata["language"] = data.language
    encoders = {str(part.get("pretrained")) for part in params}
    if on_hub := sorted(name for name in encoders if _HUB_NAME.fullmatch(name) and not Path(name).exists()):
        metadata["base_model"] = on_hub
    if scores:
        evaluations = [
            _evaluation(corpus + ", model-labelled" * is_model_labelled(results, split), split, summary)
            for split, summary in scores.items()
        ]
        metadata["model-index"] = [{"name": system, "results": evaluations}]

    sizes = [[split, f"{count:,}"] for split, count in results["data"]["documents"].items()]
    blocks = [
        f"---\n{yaml.safe_dump(metadata, sort_keys=False)}---",
        f"# {_text(system)}",
        "An extractive summariser, which picks whole sentences from a document. Its model is"
        f" {_text(stored['model'])}, from the leadsum study {_text(results['study'])}. {_length(stored)}",
        "## How to load it",
        _LOADING,
        "## Data",
        f"The corpus is {_text(corpus)}.",
        _MODEL_LABELLED if "model_labelled" in results["data"] else "",
        _table(["Split", "Documents"], sizes),
        _HOLDS_SUMMARIES if any(part.get("neighbours") for part in params) else "",
        *(_scores(system, scores, results) if scores else ()),
        *(_members(results) if system == ENSEMBLE else ()),
        "## Limits",
        "\n".join(f"- {limit}" for limit in _limits(folder, stored, results)),
        "## Settings",
        _settings(stored),
        *(f"### {_text(name)}\n\n{_settings(part)}" for name, part in nested.items()),
    ]
    (folder / CARD).write_text("\n\n".join(filter(None, blocks)) + "\n", encoding="utf-8", errors="replace")


def _evaluation(corpus: str, split: str, summary: ScoreSummary) -> dict[str, object]:
    """One split's scores, as the Hub's `model-index` lists them."""
    identifier = re.sub(r"[^A-Za-z0-9]+", "-", corpus).strip("-").lower() or "custom"
    figures = {name: round(float(summary[key]), 2) for name, key in _ROUGE.items()}
    return {
        "task": {"type": "summarization"},
        "dataset": {"name": corpus, "type": identifier, "split": split},
        "metrics": [{"type": "rouge", "name": name, "value": value} for name, value in figures.items()],
    }


def _length(stored: ModelDescription) -> str:
    length, sentences = stored_length(stored), counted(stored["sentences"], "sentence")
    words = length.words
    if words and length.is_auto:
        return f"Unless you ask for another length, a summary has at most {words} words."
    if words:
        return f"Unless you ask for another length, a summary has at most {sentences} and {words} words."
    if length.is_auto and stored["model"] not in UNTRAINED:
        return "Unless you ask for a length, the model chooses it."
    return f"Unless you ask for another length, a summary has {sentences}."


def _scores(system: str, scores: dict[str, ScoreSummary], results: Results) -> list[str]:
    """The model's scores on each split, and its gains over the lead. An ensemble's are over every system."""
    style = _style(results)
    rows = [
        [
            split,
            *(f"{summary[key]:.2f}" for key in _ROUGE.values()),
            f"{summary['mean']:{style}}",
            _interval(results["intervals"][split].get(system), style),
            f"{results['lengths'][split]['systems'][system]['words']:.0f}",
            f"{int(summary['documents']):,}",
        ]
        for split, summary in scores.items()
    ]
    gains = [
        [split, c["against"], f"{c['difference']:+{style}}", _interval([c["low"], c["high"]], f"+{style}")]
        for split, comparisons in results["comparisons"].items()
        for c in comparisons
        if c["system"] == system and (c["against"] in ("lead", "lead_k") or system == ENSEMBLE)
    ]
    objective, column = objective_of(results), "Mean"
    meaning = "These are F1 scores from 0 to 100, and the interval is that of their mean."
    if objective != objective_result(MEAN_ROUGE):
        column = "Objective"
        meaning = (
            "The three types of ROUGE are F1 scores from 0 to 100. The study's objective is"
            f" {_text(objective['name'])}, and the interval is that of the objective."
        )
    gain = f"Gain in {_text(objective['name'])}"
    return [
        "## Scores",
        f"{meaning} A study chooses settings on its validation split, so only the scores on the test split"
        " are unbiased.",
        _table(["Split", *_ROUGE, column, "95% interval", "Words", "Documents"], rows),
        _table(["Split", "Against", gain, "95% interval"], gains) if gains else "",
    ]


def _members(results: Results) -> list[str]:
    members = ensemble_members(results)
    if not members:
        return []
    style = _style(results)
    rows = [[m["stage"], str(m["trial"]), f"{m['weight']:.3g}", f"{m['score']:{style}}"] for m in members]
    return [
        "## Members",
        "The ensemble was chosen greedily from the study's trials, by their outputs on validation. Its"
        " validation score is cross-fitted: no document is scored by members that it helped to choose.",
        _table(["Stage", "Trial", "Weight", "Own validation score"], rows),
    ]


def _limits(folder: Path, stored: ModelDescription, results: Results) -> list[str]:
    limits = [
        "It copies sentences, and so cannot shorten one or supply what a pronoun in it refers to.",
        "Its scores hold for text like its corpus. They measure shared words, not truth or coherence.",
    ]
    if results["data"]["synthetic"]:
        limits.insert(0, "The corpus is synthetic, so this model and its scores say nothing about real text.")
    if stored["model"] != "lead":
        read = stored["max_sentences"]
        limits.append(
            f"It reads the first {read:,} sentences of a document, and reports what it left unread."
        )
    if stored.get("params", {}).get("overflow") == "truncate":
        limits.append("Its encoder truncates a document to one window of tokens, so it may read fewer.")
    if stored["tokenizer"] == "english" and stored["model"] not in ("lead", "random"):
        limits.append("It reads English: its words are stemmed runs of ASCII letters and digits.")
    if any(folder.rglob("plugins/*.py")):
        limits.append(
            "Loading it runs the Python code in `plugins/`. Read that, then set `LEADSUM_TRUST_PLUGINS=1`."
        )
    return limits + [_text(warning) for warning in results["warnings"] if "synthetic" not in warning]


def _settings(stored: ModelDescription) -> str:
    settings = {n: v for n, v in stored.items() if n not in ("format", "files", "params", "decoding")}
    settings |= stored.get("params", {})
    settings |= {f"decoding.{name}": value for name, value in stored.get("decoding", {}).items()}
    rows = [[n, value if isinstance(value, str) else json.dumps(value)] for n, value in settings.items()]
    return _table(["Setting", "Value"], rows)


def _style(results: Results) -> str:
    """The format of the objective's values."""
    if "metric" not in objective_of(results):
        return ".2f"
    return f".{decimals(entry['validation']['score'] for entry in results['leaderboard'])}f"


def _interval(ends: Sequence[float | None] | None, style: str) -> str:
    """A single document gives no interval."""
    return "none" if not ends or None in ends else f"{ends[0]:{style}} to {ends[1]:{style}}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(text: str) -> str:
    """On one line, with nothing that Markdown would obey. An underscore within a word is harmless."""
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))
