"""Which of a study's systems are tested against which."""

import numpy as np

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.analysis.statistics import Comparison, compare, holm, mean_intervals
from orchestrator.artifacts.results import ComparisonResult
from orchestrator.stages.baselines import LEAD_K, ORACLES
from orchestrator.stages.routing import ROUTED
from trainables.model_folder import ENSEMBLE

_USUAL_PAIRS = (
    ("banditsum_kl", "banditsum"), ("banditsum_entropy", "banditsum"), ("banditsum_pretrain", "banditsum"),
    ("kl_only", "banditsum"), ("banditsum_kl", "banditsum_entropy"), ("banditsum_bert", "banditsum"),
    ("banditsum_bert_kl", "banditsum_bert"), ("subset_ranker", "banditsum_kl"), ("matchsum", "bertsum"),
    ("coverage", "subset_ranker"),
    ("summary_ranker", "summary_ranker_fixed"), (f"{ROUTED}_gain", f"{ROUTED}_proportion"),
    (f"{ROUTED}_gain", f"{ROUTED}_thesis"),
)  # fmt: skip


def comparisons(outputs: StudyOutputs, split: str) -> list[ComparisonResult]:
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
    results = corrected(compared)
    if outputs.lead_k and not outputs.lead_k_differs:  # these are the same tests, so Holm counts them once
        against_lead = [r for r in results if r["against"] == "lead" and r["system"] != LEAD_K]
        results += [
            {**result, "against": LEAD_K}
            for result in against_lead
            if (result["system"], LEAD_K) not in compared
        ]
    return results


def corrected(compared: dict[tuple[str, str], Comparison]) -> list[ComparisonResult]:
    """The comparisons of these pairs of systems, with Holm's correction over all of them."""
    adjusted = holm([comparison.p for comparison in compared.values()])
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
        for ((system, against), comparison), p_holm in zip(compared.items(), adjusted, strict=True)
    ]


def intervals(outputs: StudyOutputs, split: str) -> dict[str, list[float]]:
    """The 95% interval of each saved model's score, over documents. One document gives none."""
    found = mean_intervals([outputs.scores(name, split).mean for name in outputs.systems])
    return {
        name: [interval.low, interval.high]
        for name, interval in zip(outputs.systems, found, strict=True)
        if interval.low is not None and interval.high is not None
    }


def _pairs(outputs: StudyOutputs) -> list[tuple[str, str]]:
    present, assembled = [*outputs.systems, *outputs.imported], outputs.assembled
    pairs = [(name, "lead") for name in present if name not in ("random", *ORACLES)]
    if outputs.lead_k_differs:
        pairs += [(name, LEAD_K) for name in present if name not in ("lead", "random", *ORACLES)]
    pairs += _USUAL_PAIRS
    if base := assembled["chosen"]["base"]:
        pairs.append((ROUTED, base))
    if outputs.ensemble:
        pairs.append((ENSEMBLE, outputs.best_single))
    pairs += [(assembled["recommended"], name) for name in outputs.imported]
    pairs += [(a, b) for a, b in outputs.study.analyses.comparisons]
    return list(dict.fromkeys((a, b) for a, b in pairs if a != b and a in present and b in present))
