"""The content of `results.json`, worked out from a study's stored outputs.

`orchestrator.storage.results` has the shape of the file.
"""

import functools
from collections.abc import Callable
from statistics import median

import numpy as np

from orchestrator.evaluation.statistics import compare, corrected, mean_intervals
from orchestrator.report.checks import caveats, judge
from orchestrator.report.outputs import StudyOutputs
from orchestrator.stages.baselines import LEAD_K, ORACLES
from orchestrator.stages.cross_validation import FEWEST_DOCUMENTS
from orchestrator.stages.jobs import History
from orchestrator.stages.routing import ROUTED, classifiers
from orchestrator.storage.results import (
    FORMAT,
    ComparisonResult,
    CrossValidationResult,
    CurveResult,
    DataResult,
    Intervals,
    LeaderboardEntry,
    Lengths,
    MeanLength,
    MetricResult,
    Results,
    Score,
    ScoreSummary,
    SystemResult,
    UnreadResult,
    objective_result,
)
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.length import count_words
from trainables.metrics import decimals
from trainables.model_folder import ENSEMBLE
from trainables.settings import Params

Values = Callable[[str, str], np.ndarray]  # from a system and a split to its [seeds, documents] scores
Seconds = tuple[float | None, float | None]  # to train, and to summarise validation; None if not measured

_SLIGHT = 0.02  # of a score: a gain that is not worth writing more references for
# Tested wherever a study has both systems, besides each system against the lead.
_USUAL_PAIRS = (
    ("banditsum_kl", "banditsum"), ("banditsum_entropy", "banditsum"), ("banditsum_pretrain", "banditsum"),
    ("kl_only", "banditsum"), ("banditsum_kl", "banditsum_entropy"), ("banditsum_bert", "banditsum"),
    ("banditsum_bert_kl", "banditsum_bert"), ("subset_ranker", "banditsum_kl"), ("matchsum", "bertsum"),
    ("coverage", "subset_ranker"),
    ("summary_ranker", "summary_ranker_fixed"), (f"{ROUTED}_gain", f"{ROUTED}_proportion"),
    (f"{ROUTED}_gain", f"{ROUTED}_thesis"),
)  # fmt: skip


def build_results(outputs: StudyOutputs) -> Results:
    """All of `results.json` but the stages' timings, which the driver adds.

    Args:
        outputs: Of a study that has been assembled.
    """
    context = outputs.context
    lengths = {split: _lengths(outputs, split) for split in outputs.splits}
    tested = _statistics(outputs, outputs.means)
    results = Results(
        format=FORMAT,
        study=outputs.study.name,
        objective=objective_result(outputs.objective, outputs.objective_metric),
        data=_data(outputs),
        chosen=outputs.assembled["chosen"],
        recommended=outputs.assembled["recommended"],
        leaderboard=leaderboard(outputs, tested["intervals"], lengths),
        systems={name: _system(outputs, name) for name in (*outputs.systems, *outputs.imported)},
        comparisons=tested["comparisons"],
        perturbations=_perturbations(outputs),
        ranking={
            name: {s: context.done[f"ranking/{name}"].result[s] for s in ("validation", "train")}
            for name in sorted(outputs.study.systems)
            if f"ranking/{name}" in context.done
        },
        lead_k=outputs.lead_k,
        lengths=lengths,
        intervals=tested["intervals"],
        judge=judge(outputs),
        warnings=caveats(outputs),
    )
    if outputs.model_labelled:
        results["data"]["model_labelled"] = outputs.model_labelled
    if settings := outputs.study.cross_validation:
        results["cross_validation"] = _cross_validation(outputs, settings.folds)
    if outputs.metrics:
        results["metrics"] = {
            name: _statistics(outputs, functools.partial(outputs.metric_values, name))
            for name in outputs.metrics
        }
    return results


def _cross_validation(outputs: StudyOutputs, folds: int) -> CrossValidationResult:
    """With the learning curve of the best trained system."""
    context, system = outputs.context, outputs.best_single
    done = context.done[f"cross_validate/{system}"]
    points = done.result["curve"][::-1]
    scores = [context.outputs(done.stored(point["outputs"])).scores.mean[None] for point in points]
    gains = compare([(scores[-1], own) for own in scores])
    curve = [
        CurveResult(
            documents=point["documents"],
            score=float(own.mean()),
            gain=gain.difference,
            low=gain.low or 0.0,
            high=gain.high or 0.0,
        )
        for point, own, gain in zip(points, scores, gains, strict=True)
    ]
    documents = scores[0].size
    return CrossValidationResult(
        folds=folds, documents=documents, system=system, curve=curve, advice=curve_advice(curve, documents)
    )


def curve_advice(curve: list[CurveResult], documents: int) -> str:
    """Whether more references would help, by a learning `curve` that was scored on so many `documents`."""
    if documents < FEWEST_DOCUMENTS:
        return f"{documents} references are too few to tell what more would gain. Aim for 50 or more."
    if len(curve) < 2:
        return "No learning curve was measured: it needs more --time, and shares in cross_validation.curve."

    def change(point: CurveResult) -> str:
        style = f"+z.{decimals([curve[-1]['score']])}f"
        gain, low, high = (format(value, style) for value in (point["gain"], point["low"], point["high"]))
        sizes = f"from {point['documents']} to {curve[-1]['documents']} training references"
        return f"{sizes}, the score changed by {gain} (95% interval {low} to {high})"

    first, nearest = curve[0], curve[-2]
    if nearest["low"] > 0:
        return f"More references should help: {change(nearest)}."
    if nearest["high"] < _SLIGHT * abs(curve[-1]["score"]):
        return f"More references are unlikely to help much: {change(nearest)}."
    if first["low"] > 0:
        return f"More references may help: {change(first)}, though the last step is within chance."
    return f"It is too early to tell whether more references would help: {change(nearest)}."


def _data(outputs: StudyOutputs) -> DataResult:
    prepared, unread = outputs.context.prepared, outputs.corpus.unread
    return DataResult(
        synthetic=prepared["synthetic"],
        documents=prepared["documents"],
        fingerprints=prepared["fingerprints"],
        carved=prepared["carved"],
        dropped_copies=prepared.get("dropped_copies"),
        tokenizer=prepared["tokenizer"],
        skipped=len(prepared["skipped"]),
        sentences=outputs.corpus.sentences,
        max_sentences=outputs.corpus.max_sentences,
        unread=UnreadResult(
            documents=unread.documents,
            sentences=unread.sentences,
            words=unread.words,
            share=100 * unread.words / max(unread.total_words, 1),
        ),
    )


def _system(outputs: StudyOutputs, name: str) -> SystemResult:
    def summary(split: str) -> ScoreSummary:
        scores = outputs.imported[name].scores if name in outputs.imported else outputs.scores(name, split)
        metrics = {m: float(np.nanmean(outputs.metric_values(m, name, split)[0])) for m in outputs.metrics}
        return scores.summary() | metrics

    test = summary("test") if "test" in outputs.splits else None
    if name in outputs.imported:
        return SystemResult(params={}, validation=None, test=test, imported=True)
    entry = SystemResult(params=_params(outputs, name), validation=summary("validation"), test=test)
    if outputs.assembled["seeds"][name] > 1:
        entry["seeds"] = {split: outputs.means(name, split).mean(axis=1).tolist() for split in outputs.splits}
    return entry


def _params(outputs: StudyOutputs, name: str) -> Params:
    if name in outputs.study.summarizers():
        return outputs.context.models(name)[0].params
    if outputs.ensemble and name == ENSEMBLE:
        return {"members": outputs.ensemble["members"], "decoding": outputs.ensemble["decoding"]}
    if name == LEAD_K:
        return {"sentences": outputs.lead_k}
    if router := outputs.assembled["routers"].get(name):
        return classifiers(outputs.context)[router["classifier"]].params | dict(router)
    return {"threshold": outputs.assembled["chosen"]["late_threshold"]} if name == "oracle_classifier" else {}


def _perturbations(outputs: StudyOutputs) -> dict[str, dict[str, float]]:
    """ROUGE on validation, by system and then by the order of the sentences that it was given."""
    context = outputs.context
    rows = {
        name: context.done[f"perturbations/{name}"].result["scores"]
        for name in outputs.systems
        if f"perturbations/{name}" in context.done
    }
    if not rows:
        return {}
    lead = {"original": float(outputs.split("validation").lead.rouge.mean())}
    lead |= {
        order: context.done[f"perturb/{order}/validation"].result["lead"]["mean"]
        for order in PERTURBATIONS[1:]
    }
    return {"lead": lead} | rows


def _lengths(outputs: StudyOutputs, split: str) -> Lengths:
    """Of the saved models' summaries. Words are counted between spaces, as a word budget counts them."""
    documents = outputs.split(split)
    references, totals = np.zeros(2), {name: np.zeros(2) for name in outputs.systems}
    for row in range(len(documents)):
        document = documents.document(row)
        references += len(document.reference), sum(map(count_words, document.reference))
        for name, total in totals.items():
            summary = [document.sentences[i] for i in outputs.picks(name, split)[row].tolist() if i >= 0]
            total += len(summary), sum(map(count_words, summary))

    def mean(total: np.ndarray) -> MeanLength:
        sentences, words = (total / len(documents)).tolist()
        return MeanLength(sentences=sentences, words=words)

    return Lengths(references=mean(references), systems={name: mean(total) for name, total in totals.items()})


def _statistics(outputs: StudyOutputs, values: Values) -> MetricResult:
    """The intervals and the paired tests of one score: the objective, or a plug-in's metric."""
    return MetricResult(
        intervals={split: _intervals(outputs, values, split) for split in outputs.splits},
        comparisons={split: _comparisons(outputs, values, split) for split in outputs.splits},
    )


def _intervals(outputs: StudyOutputs, values: Values, split: str) -> Intervals:
    """The 95% interval of each saved model's score, over documents. One document gives none."""
    found = mean_intervals([values(name, split)[0] for name in outputs.systems])
    return {
        name: [interval.low, interval.high]
        for name, interval in zip(outputs.systems, found, strict=True)
        if interval.low is not None and interval.high is not None
    }


def _comparisons(outputs: StudyOutputs, values: Values, split: str) -> list[ComparisonResult]:
    """One family for Holm's correction. Pairs that share their documents are resampled together."""
    groups: dict[bytes, dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]] = {}
    for pair in _pairs(outputs):
        a, b = (values(name, split) for name in pair)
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
        results += [{**r, "against": LEAD_K} for r in against_lead if (r["system"], LEAD_K) not in compared]
    return results


def _pairs(outputs: StudyOutputs) -> list[tuple[str, str]]:
    """Which systems are tested against which."""
    present, assembled = [*outputs.systems, *outputs.imported], outputs.assembled
    pairs = [(name, "lead") for name in present if name not in ("random", *ORACLES)]
    if outputs.lead_k_differs:
        pairs += [(name, LEAD_K) for name in present if name not in ("lead", "random", *ORACLES)]
    pairs += _USUAL_PAIRS
    pairs += [(name, s.inputs["base"]) for name, s in outputs.study.systems.items() if "base" in s.inputs]
    if base := assembled["chosen"]["base"]:
        pairs.append((ROUTED, base))
    if outputs.ensemble:
        pairs.append((ENSEMBLE, outputs.best_single))
    pairs += [(assembled["recommended"], name) for name in outputs.imported]
    pairs += [(a, b) for a, b in outputs.study.analyses.comparisons]
    return list(dict.fromkeys((a, b) for a, b in pairs if a != b and a in present and b in present))


def leaderboard(
    outputs: StudyOutputs, intervals: dict[str, Intervals], lengths: dict[str, Lengths]
) -> list[LeaderboardEntry]:
    """The systems that can be used, from the best on validation down. Of equals, the simpler comes first.

    Args:
        outputs: The study's.
        intervals: Of the objective, by split.
        lengths: Of the summaries, by split.
    """

    timed = outputs.context.prepared["documents"]["validation"]

    def score(name: str, split: str) -> Score:
        low, high = intervals[split].get(name) or (None, None)
        return Score(score=float(outputs.scores(name, split).mean.mean()), low=low, high=high)

    def entry(name: str) -> LeaderboardEntry:
        (training, predicting), length = _seconds(outputs, name), lengths[outputs.splits[-1]]["systems"][name]
        return LeaderboardEntry(
            system=name,
            validation=score(name, "validation"),
            test=score(name, "test") if "test" in outputs.splits else None,
            sentences=length["sentences"],
            words=length["words"],
            train_seconds=training,
            documents_per_second=timed / predicting if predicting else None,
        )

    entries = [entry(name) for name in outputs.systems if name not in ORACLES]
    return sorted(entries, key=lambda found: -found["validation"]["score"])


def _seconds(outputs: StudyOutputs, system: str) -> Seconds:
    """What the saved model took, as its trials measured it. A baseline is neither trained nor timed."""
    if system in outputs.study.summarizers():
        return _measured(outputs.history(system))
    if outputs.ensemble and system == ENSEMBLE:
        return outputs.ensemble["train_seconds"], outputs.ensemble["predict_seconds"]
    if not (router := outputs.assembled["routers"].get(system)):
        return 0.0, None
    # The classifier reads every document, and the specialist those that are not sent to the lead.
    classifier = _measured(outputs.classifier_history(router["classifier"]))
    shares = (1, 1 - float(outputs.of(system, "validation")[0].arrays["to_lead"].mean()))
    training, predicting = (
        None if own is None or late is None else own + share * late
        for own, late, share in zip(classifier, _measured(outputs.history("late")), shares, strict=True)
    )
    return training, predicting


def _measured(history: History) -> Seconds:
    """The median round stands for the speed, since the first also compiles kernels and fills caches."""
    training = [metrics["train_seconds"] for metrics in history if "train_seconds" in metrics]
    predicting = [metrics["predict_seconds"] for metrics in history if "predict_seconds" in metrics]
    return sum(training) if training else None, median(predicting) if predicting else None
