"""The content of `results.json`, but for the stages' timings."""

from dataclasses import asdict
from typing import Any

import numpy as np

from orchestrator.evidence import Evidence
from orchestrator.stages.baselines import ORACLES
from orchestrator.stages.routing import ROUTED, classifiers
from orchestrator.statistics import compare, holm

FORMAT = 1
FEW_DOCUMENTS = 200  # below this, an interval is wider than most gains
_USUAL_PAIRS = (
    ("banditsum_kl", "banditsum"), ("banditsum_entropy", "banditsum"), ("banditsum_pretrain", "banditsum"),
    ("kl_only", "banditsum"), ("banditsum_kl", "banditsum_entropy"), ("banditsum_bert", "banditsum"),
    ("banditsum_bert_kl", "banditsum_bert"), ("subset_ranker", "banditsum_kl"), ("matchsum", "bertsum"),
    ("summary_ranker", "summary_ranker_fixed"), (f"{ROUTED}_gain", f"{ROUTED}_proportion"),
    (f"{ROUTED}_gain", f"{ROUTED}_thesis"),
)  # fmt: skip


def findings(evidence: Evidence) -> dict[str, Any]:
    workspace, prepared = evidence.workspace, evidence.workspace.result("prepare")
    data = {
        name: prepared[name] for name in ("synthetic", "documents", "fingerprints", "carved", "tokenizer")
    }
    return {
        "format": FORMAT,
        "study": evidence.study.name,
        "data": data | {"skipped": len(prepared["skipped"])},
        "chosen": evidence.assembled["chosen"],
        "recommended": evidence.assembled["recommended"],
        "systems": {name: _system(evidence, name) for name in evidence.systems} | _imported(evidence),
        "comparisons": {split: _comparisons(evidence, split) for split in evidence.splits},
        "perturbations": _perturbations(evidence),
        "ranking": {
            name.removeprefix("ranking/"): {split: done.result[split] for split in ("validation", "train")}
            for name, done in sorted(workspace.done.items())
            if name.startswith("ranking/")
        },
        "warnings": _warnings(evidence),
    }


def _system(evidence: Evidence, name: str) -> dict[str, Any]:
    entry = {"params": _params(evidence, name), "validation": None, "test": None}
    entry |= {split: evidence.scores(name, split).summary() for split in evidence.splits}
    if evidence.assembled["seeds"][name] > 1:
        entry["seeds"] = {
            split: evidence.means(name, split).mean(axis=1).tolist() for split in evidence.splits
        }
    return entry


def _params(evidence: Evidence, name: str) -> dict[str, Any]:
    if name in evidence.study.summarizers():
        return evidence.workspace.models(name)[0].params
    if router := evidence.assembled["routers"].get(name):
        return classifiers(evidence.workspace)[router["classifier"]].kept.params | router
    return (
        {"threshold": evidence.assembled["chosen"]["late_threshold"]} if name == "oracle_classifier" else {}
    )


def _imported(evidence: Evidence) -> dict[str, Any]:
    return {
        name: {"params": {}, "validation": None, "test": imported.scores.summary(), "imported": True}
        for name, imported in evidence.imported.items()
    }


def _comparisons(evidence: Evidence, split: str) -> list[dict[str, Any]]:
    """One family for Holm's correction. Pairs that share their documents are resampled together."""
    groups: dict[bytes, dict[tuple[str, str], Any]] = {}
    for pair in _pairs(evidence):
        a, b = (evidence.means(name, split) for name in pair)
        if (common := ~np.isnan(a[0] + b[0])).any():
            groups.setdefault(common.tobytes(), {})[pair] = (a[:, common], b[:, common])
    entries = [
        {"system": system, "against": against, **asdict(comparison)}
        for group in groups.values()
        for (system, against), comparison in zip(group, compare(list(group.values())), strict=True)
    ]
    return [entry | {"p_holm": p} for entry, p in zip(entries, holm([e["p"] for e in entries]), strict=True)]


def _pairs(evidence: Evidence) -> list[tuple[str, str]]:
    present, assembled = [*evidence.systems, *evidence.imported], evidence.assembled
    pairs = [(name, "lead") for name in present if name not in ("random", *ORACLES)]
    pairs += [*_USUAL_PAIRS, (ROUTED, assembled["chosen"]["base"])]
    pairs += [(assembled["recommended"], name) for name in evidence.imported]
    pairs += [(a, b) for a, b in evidence.study.analyses.comparisons]
    return list(dict.fromkeys((a, b) for a, b in pairs if a != b and a in present and b in present))


def _perturbations(evidence: Evidence) -> dict[str, dict[str, float]]:
    """Validation scores, by system and then by the order of the sentences that it was given."""
    done = evidence.workspace.done
    rows = {
        n: done[f"perturbations/{n}"].result["scores"]
        for n in evidence.systems
        if f"perturbations/{n}" in done
    }
    if not rows:
        return {}
    orders = list(next(iter(rows.values())))[1:]
    lead = {order: done[f"perturb/{order}/validation"].result["lead"]["mean"] for order in orders}
    return {"lead": {"original": float(evidence.means("lead", "validation").mean())} | lead} | rows


def _warnings(evidence: Evidence) -> list[str]:
    prepared, split, warnings = evidence.workspace.result("prepare"), evidence.splits[-1], []
    if prepared["synthetic"]:
        warnings.append("These scores are on synthetic data, and say nothing about real articles.")
    if evidence.study.scale == "smoke":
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
