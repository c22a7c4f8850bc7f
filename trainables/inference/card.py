"""The model card: a model folder's README.md, in the format of the Hugging Face Hub."""

import re
from pathlib import Path

import yaml

from trainables.inference.card_facts import CardFacts, CardGain, CardMember, CardScores
from trainables.inference.card_text import body
from trainables.model_folder import CARD, DESCRIPTION, ModelDescription, read_model_description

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
