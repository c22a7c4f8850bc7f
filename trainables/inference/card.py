"""JOINED: What a study tells a model card, beyond the settings that the model's folder holds.

The prose and the tables of a model card.

The model card: a model folder's README.md, in the format of the Hugging Face Hub.
"""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import yaml

from trainables.errors import counted
from trainables.model_folder import CARD, DESCRIPTION, ModelDescription, read_model_description, stored_length
from trainables.rouge.objective import MEAN_ROUGE, Objective

Interval = tuple[float, float]  # of 95%


@dataclass(frozen=True, kw_only=True)
class CardScores:
    """The model's F1 scores on one split, from 0 to 100, and its summaries' mean length."""

    split: str
    documents: int
    rouge1: float
    rouge2: float
    rougeLsum: float
    mean: float  # of the study's objective
    words: float
    interval: Interval | None = None  # of the mean


@dataclass(frozen=True, kw_only=True)
class CardGain:
    """The model's score less another system's, on the same documents."""

    split: str
    against: str
    difference: float
    interval: Interval | None = None


@dataclass(frozen=True, kw_only=True)
class CardMember:
    """A trial whose model is part of an ensemble."""

    stage: str
    trial: int
    weight: float
    score: float  # its own, on validation


@dataclass(frozen=True, kw_only=True)
class CardFacts:
    name: str  # the system's, which is also its folder's
    study: str
    data: str  # the corpus's name; not its path, since a card is published
    documents: Mapping[str, int]  # by split
    scores: Sequence[CardScores] = ()
    gains: Sequence[CardGain] = ()
    objective: Objective = MEAN_ROUGE
    members: Sequence[CardMember] = ()  # of an ensemble
    synthetic: bool = False  # whether the corpus is the embedded sample
    language: str | None = None  # an ISO 639 code
    limits: Sequence[str] = ()  # further sentences for the card's list of limits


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
_HOLDS_SUMMARIES = (
    "**This model holds its training summaries, and keywords of their documents.** It was trained with"
    " `neighbours`, which stores their words as hashes. Anyone with a word list can read them back, so share"
    " the model only as you would share the corpus."
)


def body(facts: CardFacts, parts: dict[str, ModelDescription], has_plugins: bool) -> str:
    """The card below its front matter. `parts` has the model's description as "", and nested ones."""
    stored = parts[""]
    blocks = [
        f"# {_text(facts.name)}",
        "An extractive summariser, which picks whole sentences from a document. Its model is"
        f" {_text(stored['model'])}, from the leadsum study {_text(facts.study)}. {_length(stored)}",
        "## How to load it",
        _LOADING,
        "## Data",
        f"The corpus is {_text(facts.data)}.",
        _table(["Split", "Documents"], ([split, f"{n:,}"] for split, n in facts.documents.items())),
        _HOLDS_SUMMARIES if any(p.get("params", {}).get("neighbours") for p in parts.values()) else "",
        *_scores(facts),
        *_members(facts),
        "## Limits",
        "\n".join(f"- {limit}" for limit in _limits(facts, stored, has_plugins)),
        "## Settings",
    ]
    for name, part in parts.items():
        if name:
            blocks.append(f"### {_text(name)}")
        blocks.append(_table(["Setting", "Value"], _settings(part)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _length(stored: ModelDescription) -> str:
    length, sentences = stored_length(stored), counted(stored["sentences"], "sentence")
    words = length.words
    if words and length.is_auto:
        return f"Unless you ask for another length, a summary has at most {words} words."
    if words:
        return f"Unless you ask for another length, a summary has at most {sentences} and {words} words."
    if length.is_auto and stored["model"] not in ("lead", "random"):
        return (
            "Unless you ask for a length, the model chooses it, with settings that were chosen on validation."
        )
    return f"Unless you ask for another length, a summary has {sentences}."


def _scores(facts: CardFacts) -> list[str]:
    if not facts.scores:
        return []
    rows = []
    for s in facts.scores:
        figures = [f"{value:.2f}" for value in (s.rouge1, s.rouge2, s.rougeLsum, s.mean)]
        rows.append([s.split, *figures, _interval(s.interval, ".2f"), f"{s.words:.0f}", f"{s.documents:,}"])
    metric, last = facts.objective.describe(), "Mean"
    meaning = "These are F1 scores from 0 to 100, and the interval is that of their mean."
    if not facts.objective.is_default:
        last = "Objective"
        meaning = (
            f"The three types of ROUGE are F1 scores from 0 to 100. The study's objective is {metric}, and"
            " the interval is that of the objective."
        )
    header = ["Split", "ROUGE-1", "ROUGE-2", "ROUGE-Lsum", last, "95% interval", "Words", "Documents"]
    blocks = [
        "## Scores",
        f"{meaning} A study chooses settings on its validation split, so only the scores on the test split"
        " are unbiased.",
        _table(header, rows),
    ]
    if facts.gains:
        gains = [
            [g.split, g.against, f"{g.difference:+.2f}", _interval(g.interval, "+.2f")] for g in facts.gains
        ]
        blocks.append(_table(["Split", "Against", f"Gain in {metric}", "95% interval"], gains))
    return blocks


def _members(facts: CardFacts) -> list[str]:
    if not facts.members:
        return []
    rows = [[m.stage, str(m.trial), f"{m.weight:.3g}", f"{m.score:.2f}"] for m in facts.members]
    return [
        "## Members",
        "The ensemble was chosen greedily from the study's trials, by their outputs on validation. Its"
        " validation score is cross-fitted: no document is scored by members that it helped to choose.",
        _table(["Stage", "Trial", "Weight", "Own validation score"], rows),
    ]


def _limits(facts: CardFacts, stored: ModelDescription, has_plugins: bool) -> list[str]:
    limits = [
        "It copies sentences, and so cannot shorten one or supply what a pronoun in it refers to.",
        "Its scores hold for text like its corpus. They measure shared words, not truth or coherence.",
    ]
    if facts.synthetic:
        limits.insert(0, "The corpus is synthetic, so this model and its scores say nothing about real text.")
    if stored["model"] != "lead":
        reach = stored["max_sentences"]
        limits.append(
            f"It reads the first {reach:,} sentences of a document, and reports what it left unread."
        )
    if stored.get("params", {}).get("overflow") == "truncate":
        limits.append("Its encoder truncates a document to one window of tokens, so it may read fewer.")
    if stored["tokenizer"] == "english" and stored["model"] not in ("lead", "random"):
        limits.append("It reads English: its words are stemmed runs of ASCII letters and digits.")
    if has_plugins:
        limits.append(
            "Loading it runs the Python code in `plugins/`. Read that, then set `LEADSUM_TRUST_PLUGINS=1`."
        )
    return limits + [_text(limit) for limit in facts.limits]


def _settings(stored: ModelDescription) -> list[list[str]]:
    settings = {n: v for n, v in stored.items() if n not in ("format", "files", "params", "decoding")}
    settings |= stored.get("params", {})
    settings |= {f"decoding.{name}": value for name, value in stored.get("decoding", {}).items()}
    return [
        [name, value if isinstance(value, str) else json.dumps(value)] for name, value in settings.items()
    ]


def _interval(interval: Interval | None, style: str) -> str:
    return "none" if interval is None else f"{interval[0]:{style}} to {interval[1]:{style}}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *([_text(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _text(text: str) -> str:
    """On one line, with nothing that Markdown would obey. An underscore within a word is harmless."""
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


__all__ = ["CardFacts", "CardGain", "CardMember", "CardScores", "write_model_card"]

_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


def write_model_card(folder: Path, facts: CardFacts) -> None:
    """Write `README.md` into a model folder. The same model and facts always give the same text.

    Args:
        folder: The model's. Its settings and limits are read from `model.json`.
        facts: What only the study knows.
    """
    parts = {"": read_model_description(folder)}
    for path in sorted(folder.glob(f"*/**/{DESCRIPTION}")):
        parts[path.parent.relative_to(folder).as_posix()] = read_model_description(path.parent)
    metadata = yaml.safe_dump(_metadata(facts, list(parts.values())), sort_keys=False)
    text = body(facts, parts, has_plugins=any(folder.rglob("plugins/*.py")))
    (folder / CARD).write_text(f"---\n{metadata}---\n\n{text}", encoding="utf-8", errors="replace")


def _metadata(facts: CardFacts, parts: list[ModelDescription]) -> dict[str, object]:
    metadata: dict[str, object] = {
        "library_name": "leadsum",
        "pipeline_tag": "summarization",
        "tags": ["extractive-summarization", parts[0]["model"]],
        "metrics": ["rouge"],
    }
    if facts.language:
        metadata["language"] = facts.language
    encoders = {str(part.get("params", {}).get("pretrained")) for part in parts}
    if on_hub := sorted(name for name in encoders if _HUB_NAME.fullmatch(name) and not Path(name).exists()):
        metadata["base_model"] = on_hub
    if facts.scores:
        results = [_result(facts.data, scores) for scores in facts.scores]
        metadata["model-index"] = [{"name": facts.name, "results": results}]
    return metadata


def _result(data: str, scores: CardScores) -> dict[str, object]:
    figures = {"ROUGE-1": scores.rouge1, "ROUGE-2": scores.rouge2, "ROUGE-Lsum": scores.rougeLsum}
    identifier = re.sub(r"[^A-Za-z0-9]+", "-", data).strip("-").lower() or "custom"
    return {
        "task": {"type": "summarization"},
        "dataset": {"name": data, "type": identifier, "split": scores.split},
        "metrics": [{"type": "rouge", "name": n, "value": round(float(v), 2)} for n, v in figures.items()],
    }
