"""The content of `results.json`, but for the stages' timings."""

from dataclasses import asdict
from typing import Any

import numpy as np

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.analysis.statistics import compare, holm
from orchestrator.stages.baselines import ORACLES
from orchestrator.stages.routing import ROUTED, classifiers

FORMAT = 1
FEW_DOCUMENTS = 200  # below this, an interval is wider than most gains
_USUAL_PAIRS = (
    ("banditsum_kl", "banditsum"), ("banditsum_entropy", "banditsum"), ("banditsum_pretrain", "banditsum"),
    ("kl_only", "banditsum"), ("banditsum_kl", "banditsum_entropy"), ("banditsum_bert", "banditsum"),
    ("banditsum_bert_kl", "banditsum_bert"), ("subset_ranker", "banditsum_kl"), ("matchsum", "bertsum"),
    ("summary_ranker", "summary_ranker_fixed"), (f"{ROUTED}_gain", f"{ROUTED}_proportion"),
    (f"{ROUTED}_gain", f"{ROUTED}_thesis"),
)  # fmt: skip


def build_results(outputs: StudyOutputs) -> dict[str, Any]:
    context, prepared = outputs.context, outputs.context.result("prepare")
    data = {
        name: prepared[name] for name in ("synthetic", "documents", "fingerprints", "carved", "tokenizer")
    }
    return {
        "format": FORMAT,
        "study": outputs.study.name,
        "data": data | {"skipped": len(prepared["skipped"])},
        "chosen": outputs.assembled["chosen"],
        "recommended": outputs.assembled["recommended"],
        "systems": {name: _system(outputs, name) for name in outputs.systems} | _imported(outputs),
        "comparisons": {split: _comparisons(outputs, split) for split in outputs.splits},
        "perturbations": _perturbations(outputs),
        "ranking": {
            name.removeprefix("ranking/"): {split: done.result[split] for split in ("validation", "train")}
            for name, done in sorted(context.done.items())
            if name.startswith("ranking/")
        },
        "warnings": _warnings(outputs),
    }


def _system(outputs: StudyOutputs, name: str) -> dict[str, Any]:
    entry = {"params": _params(outputs, name), "validation": None, "test": None}
    entry |= {split: outputs.scores(name, split).summary() for split in outputs.splits}
    if outputs.assembled["seeds"][name] > 1:
        entry["seeds"] = {split: outputs.means(name, split).mean(axis=1).tolist() for split in outputs.splits}
    return entry


def _params(outputs: StudyOutputs, name: str) -> dict[str, Any]:
    if name in outputs.study.summarizers():
        return outputs.context.models(name)[0].params
    if router := outputs.assembled["routers"].get(name):
        return classifiers(outputs.context)[router["classifier"]].kept.params | router
    return {"threshold": outputs.assembled["chosen"]["late_threshold"]} if name == "oracle_classifier" else {}


def _imported(outputs: StudyOutputs) -> dict[str, Any]:
    return {
        name: {"params": {}, "validation": None, "test": imported.scores.summary(), "imported": True}
        for name, imported in outputs.imported.items()
    }


def _comparisons(outputs: StudyOutputs, split: str) -> list[dict[str, Any]]:
    """One family for Holm's correction. Pairs that share their documents are resampled together."""
    groups: dict[bytes, dict[tuple[str, str], Any]] = {}
    for pair in _pairs(outputs):
        a, b = (outputs.means(name, split) for name in pair)
        if (common := ~np.isnan(a[0] + b[0])).any():
            groups.setdefault(common.tobytes(), {})[pair] = (a[:, common], b[:, common])
    entries = [
        {"system": system, "against": against, **asdict(comparison)}
        for group in groups.values()
        for (system, against), comparison in zip(group, compare(list(group.values())), strict=True)
    ]
    return [entry | {"p_holm": p} for entry, p in zip(entries, holm([e["p"] for e in entries]), strict=True)]


def _pairs(outputs: StudyOutputs) -> list[tuple[str, str]]:
    present, assembled = [*outputs.systems, *outputs.imported], outputs.assembled
    pairs = [(name, "lead") for name in present if name not in ("random", *ORACLES)]
    pairs += [*_USUAL_PAIRS, (ROUTED, assembled["chosen"]["base"])]
    pairs += [(assembled["recommended"], name) for name in outputs.imported]
    pairs += [(a, b) for a, b in outputs.study.analyses.comparisons]
    return list(dict.fromkeys((a, b) for a, b in pairs if a != b and a in present and b in present))


def _perturbations(outputs: StudyOutputs) -> dict[str, dict[str, float]]:
    """Validation scores, by system and then by the order of the sentences that it was given."""
    done = outputs.context.done
    rows = {
        n: done[f"perturbations/{n}"].result["scores"]
        for n in outputs.systems
        if f"perturbations/{n}" in done
    }
    if not rows:
        return {}
    orders = list(next(iter(rows.values())))[1:]
    lead = {order: done[f"perturb/{order}/validation"].result["lead"]["mean"] for order in orders}
    return {"lead": {"original": float(outputs.means("lead", "validation").mean())} | lead} | rows


def _warnings(outputs: StudyOutputs) -> list[str]:
    prepared, split, warnings = outputs.context.result("prepare"), outputs.splits[-1], []
    if prepared["synthetic"]:
        warnings.append("These scores are on synthetic data, and say nothing about real articles.")
    if outputs.study.scale == "smoke":
        warnings.append("This was a smoke run: it shows that the study runs, and its scores mean nothing.")
    if (count := prepared["documents"][split]) < FEW_DOCUMENTS:
        warnings.append(
            f"The {split} split has only {count} document{'s' * (count > 1)}, so the intervals are wide."
        )
    if prepared["inexact_oracles"]:
        warnings.append(
            f"The oracle of {prepared['inexact_oracles']} documents is inexact, from a beam search."
        )
    return warnings
