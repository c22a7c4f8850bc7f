"""The content of `results.json`, but for the stages' timings."""

import numpy as np

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.analysis.statistics import compare, holm
from orchestrator.artifacts.results import (
    FORMAT,
    ComparisonResult,
    DataResult,
    RankingResult,
    Results,
    SystemResult,
)
from orchestrator.stages.baselines import ORACLES
from orchestrator.stages.kinds import Kind
from orchestrator.stages.routing import ROUTED, classifiers
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.settings import Params
from trainables.wording import counted

FEW_DOCUMENTS = 200  # below this, an interval is wider than most gains
_USUAL_PAIRS = (
    ("banditsum_kl", "banditsum"), ("banditsum_entropy", "banditsum"), ("banditsum_pretrain", "banditsum"),
    ("kl_only", "banditsum"), ("banditsum_kl", "banditsum_entropy"), ("banditsum_bert", "banditsum"),
    ("banditsum_bert_kl", "banditsum_bert"), ("subset_ranker", "banditsum_kl"), ("matchsum", "bertsum"),
    ("summary_ranker", "summary_ranker_fixed"), (f"{ROUTED}_gain", f"{ROUTED}_proportion"),
    (f"{ROUTED}_gain", f"{ROUTED}_thesis"),
)  # fmt: skip


def build_results(outputs: StudyOutputs) -> Results:
    return Results(
        format=FORMAT,
        study=outputs.study.name,
        data=_data(outputs),
        chosen=outputs.assembled["chosen"],
        recommended=outputs.assembled["recommended"],
        systems={name: _system(outputs, name) for name in outputs.systems} | _imported(outputs),
        comparisons={split: _comparisons(outputs, split) for split in outputs.splits},
        perturbations=_perturbations(outputs),
        ranking=_ranking(outputs),
        warnings=_warnings(outputs),
    )


def _data(outputs: StudyOutputs) -> DataResult:
    prepared = outputs.context.prepared
    return DataResult(
        synthetic=prepared["synthetic"],
        documents=prepared["documents"],
        fingerprints=prepared["fingerprints"],
        carved=prepared["carved"],
        tokenizer=prepared["tokenizer"],
        skipped=len(prepared["skipped"]),
    )


def _system(outputs: StudyOutputs, name: str) -> SystemResult:
    scores = {split: outputs.scores(name, split).summary() for split in outputs.splits}
    entry = SystemResult(
        params=_params(outputs, name), validation=scores["validation"], test=scores.get("test")
    )
    if outputs.assembled["seeds"][name] > 1:
        entry["seeds"] = {split: outputs.means(name, split).mean(axis=1).tolist() for split in outputs.splits}
    return entry


def _params(outputs: StudyOutputs, name: str) -> Params:
    if name in outputs.study.summarizers():
        return outputs.context.models(name)[0].params
    if router := outputs.assembled["routers"].get(name):
        return classifiers(outputs.context)[router["classifier"]].kept.params | dict(router)
    return {"threshold": outputs.assembled["chosen"]["late_threshold"]} if name == "oracle_classifier" else {}


def _imported(outputs: StudyOutputs) -> dict[str, SystemResult]:
    return {
        name: {"params": {}, "validation": None, "test": imported.scores.summary(), "imported": True}
        for name, imported in outputs.imported.items()
    }


def _comparisons(outputs: StudyOutputs, split: str) -> list[ComparisonResult]:
    """One family for Holm's correction. Pairs that share their documents are resampled together."""
    groups: dict[bytes, dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]] = {}
    for pair in _pairs(outputs):
        a, b = (outputs.means(name, split) for name in pair)
        if (common := ~np.isnan(a[0] + b[0])).any():
            groups.setdefault(common.tobytes(), {})[pair] = (a[:, common], b[:, common])
    compared = {
        pair: comparison
        for group in groups.values()
        for pair, comparison in zip(group, compare(list(group.values())), strict=True)
    }
    corrected = holm([comparison.p for comparison in compared.values()])
    return [
        ComparisonResult(
            system=system,
            against=against,
            difference=comparison.difference,
            low=comparison.low,
            high=comparison.high,
            p=comparison.p,
            documents=comparison.documents,
            seeds=list(comparison.seeds),
            p_holm=p_holm,
        )
        for ((system, against), comparison), p_holm in zip(compared.items(), corrected, strict=True)
    ]


def _pairs(outputs: StudyOutputs) -> list[tuple[str, str]]:
    present, assembled = [*outputs.systems, *outputs.imported], outputs.assembled
    pairs = [(name, "lead") for name in present if name not in ("random", *ORACLES)]
    pairs += _USUAL_PAIRS
    if base := assembled["chosen"]["base"]:
        pairs.append((ROUTED, base))
    pairs += [(assembled["recommended"], name) for name in outputs.imported]
    pairs += [(a, b) for a, b in outputs.study.analyses.comparisons]
    return list(dict.fromkeys((a, b) for a, b in pairs if a != b and a in present and b in present))


def _perturbations(outputs: StudyOutputs) -> dict[str, dict[str, float]]:
    """Validation scores, by system and then by the order of the sentences that it was given."""
    context = outputs.context
    rows = {
        name: context.manifest(Kind.PERTURBATIONS, name).result["scores"]
        for name in outputs.systems
        if context.has(Kind.PERTURBATIONS, name)
    }
    if not rows:
        return {}
    lead = {"original": float(outputs.split("validation").lead.mean.mean())}
    lead |= {order: context.perturbed(order, "validation")["lead"]["mean"] for order in PERTURBATIONS[1:]}
    return {"lead": lead} | rows


def _ranking(outputs: StudyOutputs) -> dict[str, dict[str, RankingResult]]:
    context = outputs.context
    return {
        name: {split: context.manifest(Kind.RANKING, name).result[split] for split in ("validation", "train")}
        for name in sorted(outputs.study.systems)
        if context.has(Kind.RANKING, name)
    }


def _warnings(outputs: StudyOutputs) -> list[str]:
    prepared, split, warnings = outputs.context.prepared, outputs.splits[-1], []
    if prepared["synthetic"]:
        warnings.append("These scores are on synthetic data, and say nothing about real articles.")
    if outputs.study.scale == "smoke":
        warnings.append("This was a smoke run: it shows that the study runs, and its scores mean nothing.")
    if (count := prepared["documents"][split]) < FEW_DOCUMENTS:
        warnings.append(
            f"The {split} split has only {counted(count, 'document')}, so the intervals are wide."
        )
    if prepared["inexact_oracles"]:
        warnings.append(
            f"The oracle of {prepared['inexact_oracles']} documents is inexact, from a beam search."
        )
    return warnings
