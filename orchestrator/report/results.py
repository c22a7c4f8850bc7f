"""JOINED: What to know before quoting a study's scores: the `warnings` of `results.json`.

Which of a study's systems are tested against which.

`rouge-score` has the last word: it scores a sample of every system's summaries again, from their text.

What each system's saved model took to train and takes to run, as its trials measured it.

The systems that can be used, from the best on validation down.

How long each system's summaries are, beside the references.

The content of `results.json`, but for the stages' timings.
"""

import importlib.metadata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from orchestrator.evaluation.statistics import compare, corrected, mean_intervals
from orchestrator.report.outputs import StudyOutputs, one_class_warnings
from orchestrator.stages.baselines import LEAD_K, ORACLES
from orchestrator.stages.context import Kind
from orchestrator.stages.jobs import History
from orchestrator.stages.routing import ROUTED, classifiers
from orchestrator.storage.corpora import copies_warning
from orchestrator.storage.results import (
    FORMAT,
    ComparisonResult,
    DataResult,
    Intervals,
    JudgeResult,
    LeaderboardEntry,
    Lengths,
    MeanLength,
    RankingResult,
    Results,
    Score,
    SystemResult,
    UnreadResult,
    objective_result,
)
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.corpus.split import unread_warning
from trainables.corpus.store import sample_indices
from trainables.errors import RunError, counted
from trainables.length import count_words
from trainables.model_folder import ENSEMBLE
from trainables.rouge.scores import ROUGE_NAMES
from trainables.rouge.tokenizers import get_tokenizer
from trainables.settings import Params

FEW_DOCUMENTS = 200  # below this, an interval is wider than most gains


def caveats(outputs: StudyOutputs) -> list[str]:
    return [*_of_data(outputs), *_of_models(outputs)]


def _of_data(outputs: StudyOutputs) -> Iterator[str]:
    prepared, split = outputs.context.prepared, outputs.splits[-1]
    if prepared["synthetic"]:
        yield "These scores are on synthetic data, and say nothing about real articles."
    if outputs.study.scale == "smoke":
        yield "This was a smoke run: it shows that the study runs, and its scores mean nothing."
    if (count := prepared["documents"][split]) < FEW_DOCUMENTS:
        yield f"The {split} split has only {counted(count, 'document')}, so the intervals are wide."
    if warning := copies_warning(prepared.get("dropped_copies", {})):
        yield warning
    if outputs.unread:
        yield unread_warning(outputs.unread, outputs.corpus.max_sentences)
    if not outputs.oracle_is_exact:
        yield "The oracle is inexact: it comes from a greedy search, and the true one may be higher."
    picks = outputs.of(outputs.assembled["recommended"], split)[0].arrays["picks"]
    if outputs.study.words and (empty := int((picks < 0).all(axis=1).sum())):
        budget, documents = counted(outputs.study.words, "word"), counted(empty, f"{split} document")
        yield f"No sentence fits {budget} in {documents}, whose summaries are empty and score 0."


def _of_models(outputs: StudyOutputs) -> Iterator[str]:
    if note := outputs.assembled.get("note"):
        yield note
    if shortened := _shortened(outputs):
        yield f"The time limit shortened the training of {', '.join(shortened)}, so more time may do better."
    if outputs.refitted:
        yield (
            f"The saved model of {outputs.refitted} was trained again on train and validation together. Its "
            "test score is that model's, and its validation score is from before."
        )
    in_use = {router["classifier"] for router in outputs.assembled["routers"].values()}
    yield from (warning for label, warning in one_class_warnings(outputs).items() if label in in_use)


def _shortened(outputs: StudyOutputs) -> list[str]:
    """Each saved model that took fewer steps than were planned, with the share that it took."""
    histories = {name: [outputs.history(name)] for name in outputs.study.summarizers()}
    for router in outputs.assembled["routers"].values():
        histories[router["classifier"]] = [outputs.classifier_history(router["classifier"])]
    if outputs.ensemble:
        members = outputs.ensemble["members"]
        histories[ENSEMBLE] = [outputs.trial(member["stage"], member["trial"]).history for member in members]
    shares = {name: _share_of_steps(own) for name, own in histories.items() if name != outputs.refitted}
    return [
        f"{name} (to {max(1, int(100 * share))}% of its steps)" for name, share in shares.items() if share < 1
    ]


def _share_of_steps(histories: list[History]) -> float:
    taken = sum(history[-1]["steps"] for history in histories)
    return taken / sum(history[-1].get("planned_steps", history[-1]["steps"]) for history in histories)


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


DOCUMENTS = 12
_TOLERANCE = 1e-6


class _UnicodeWords:
    """`rouge-score` reads only ASCII, so for other scripts it is given our words, and checks the rest."""

    def tokenize(self, text: str) -> list[bytes]:
        return get_tokenizer("unicode").split(text)


def judge(outputs: StudyOutputs) -> JudgeResult:
    """Check the test split, or validation in a study that has not been tested. A difference is a RunError."""
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    words = DefaultTokenizer(use_stemmer=True) if outputs.corpus.tokenizer == "english" else _UnicodeWords()
    scorer, name = RougeScorer(ROUGE_NAMES, tokenizer=words), outputs.splits[-1]
    split, differences = outputs.split(name), []
    for row in sample_indices(len(split), DOCUMENTS, outputs.study.seed):
        document = split.document(row)
        references = [_lines(reference) for reference in (document.reference, *document.alternatives)]
        for system in outputs.systems:
            ours = outputs.scores(system, name)[np.array([row])]
            assert ours.picks is not None
            summary = _lines([document.sentences[index] for index in ours.picks[0] if index >= 0])
            scores = scorer.score_multi(references, summary)
            theirs = np.array([100 * scores[kind].fmeasure for kind in ROUGE_NAMES])
            differences.append(float(np.abs(ours.f1[0] - theirs).max()))
            if not differences[-1] <= _TOLERANCE:
                raise RunError(
                    f"leadsum and rouge-score disagree on {system}'s summary of the {name} document "
                    f"{document.id}: {ours.f1[0].round(4).tolist()} against {theirs.round(4).tolist()}. "
                    "No results were written. This is a fault in leadsum: please report it."
                )
    return JudgeResult(
        version=importlib.metadata.version("rouge-score"),
        split=name,
        summaries=len(differences),
        largest_difference=max(differences),
    )


def _lines(sentences: Sequence[str]) -> str:
    """ROUGE-Lsum takes each line for a sentence."""
    return "\n".join(sentence.replace("\n", " ") for sentence in sentences)


@dataclass(frozen=True)
class ModelCost:
    """None marks a time that was not measured."""

    train_seconds: float | None
    predict_seconds: float | None  # for the whole validation split


def cost_of(outputs: StudyOutputs, system: str) -> ModelCost:
    """A baseline needs no training, and is never timed."""
    if system in outputs.study.summarizers():
        return _measured(outputs.history(system))
    if outputs.ensemble and system == ENSEMBLE:
        return ModelCost(outputs.ensemble["train_seconds"], outputs.ensemble["predict_seconds"])
    if router := outputs.assembled["routers"].get(system):
        return _routed(outputs, system, router["classifier"])
    return ModelCost(0.0, None)


def _measured(history: History) -> ModelCost:
    """The median round stands for the speed, since the first also compiles kernels and fills caches."""
    training = [metrics["train_seconds"] for metrics in history if "train_seconds" in metrics]
    predicting = [metrics["predict_seconds"] for metrics in history if "predict_seconds" in metrics]
    return ModelCost(sum(training) if training else None, median(predicting) if predicting else None)


def _routed(outputs: StudyOutputs, system: str, label: str) -> ModelCost:
    """The classifier reads every document, and the specialist those that are not sent to the lead."""
    classifier, late = _measured(outputs.classifier_history(label)), _measured(outputs.history("late"))
    to_late = 1 - float(outputs.of(system, "validation")[0].arrays["to_lead"].mean())
    training = predicting = None
    if classifier.train_seconds is not None and late.train_seconds is not None:
        training = classifier.train_seconds + late.train_seconds
    if classifier.predict_seconds is not None and late.predict_seconds is not None:
        predicting = classifier.predict_seconds + to_late * late.predict_seconds
    return ModelCost(training, predicting)


def leaderboard(
    outputs: StudyOutputs, intervals: dict[str, Intervals], lengths: dict[str, Lengths]
) -> list[LeaderboardEntry]:
    """Of equal systems, the simpler comes first. `intervals` and `lengths` are by split."""

    def score(name: str, split: str) -> Score:
        low, high = intervals[split].get(name) or (None, None)
        return Score(score=float(outputs.scores(name, split).mean.mean()), low=low, high=high)

    def entry(name: str) -> LeaderboardEntry:
        cost, length = cost_of(outputs, name), lengths[outputs.splits[-1]]["systems"][name]
        documents = len(outputs.split("validation"))
        return LeaderboardEntry(
            system=name,
            validation=score(name, "validation"),
            test=score(name, "test") if "test" in outputs.splits else None,
            sentences=length["sentences"],
            words=length["words"],
            train_seconds=cost.train_seconds,
            documents_per_second=documents / cost.predict_seconds if cost.predict_seconds else None,
        )

    entries = [entry(name) for name in outputs.systems if name not in ORACLES]
    return sorted(entries, key=lambda found: -found["validation"]["score"])


def mean_lengths(outputs: StudyOutputs, split: str) -> Lengths:
    """Of the saved models. Words are counted between spaces, as a word budget counts them."""
    documents = outputs.split(split)
    picks = {name: outputs.of(name, split)[0].arrays["picks"] for name in outputs.systems}
    references, totals = np.zeros(2), {name: np.zeros(2) for name in picks}
    for row in range(len(documents)):
        document = documents.document(row)
        references += len(document.reference), sum(map(count_words, document.reference))
        for name, own in picks.items():
            summary = [document.sentences[index] for index in own[row].tolist() if index >= 0]
            totals[name] += len(summary), sum(map(count_words, summary))

    def mean(total: np.ndarray) -> MeanLength:
        sentences, words = (total / len(documents)).tolist()
        return MeanLength(sentences=sentences, words=words)

    return Lengths(references=mean(references), systems={name: mean(total) for name, total in totals.items()})


def build_results(outputs: StudyOutputs) -> Results:
    lengths = {split: mean_lengths(outputs, split) for split in outputs.splits}
    spreads = {split: intervals(outputs, split) for split in outputs.splits}
    return Results(
        format=FORMAT,
        study=outputs.study.name,
        objective=objective_result(outputs.objective),
        data=_data(outputs),
        chosen=outputs.assembled["chosen"],
        recommended=outputs.assembled["recommended"],
        leaderboard=leaderboard(outputs, spreads, lengths),
        systems={name: _system(outputs, name) for name in outputs.systems} | _imported(outputs),
        comparisons={split: comparisons(outputs, split) for split in outputs.splits},
        perturbations=_perturbations(outputs),
        ranking=_ranking(outputs),
        lead_k=outputs.lead_k,
        lengths=lengths,
        intervals=spreads,
        judge=judge(outputs),
        warnings=caveats(outputs),
    )


def _data(outputs: StudyOutputs) -> DataResult:
    prepared, unread = outputs.context.prepared, outputs.unread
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
    if outputs.ensemble and name == ENSEMBLE:
        return {"members": outputs.ensemble["members"], "decoding": outputs.ensemble["decoding"]}
    if name == LEAD_K:
        return {"sentences": outputs.lead_k}
    if router := outputs.assembled["routers"].get(name):
        return classifiers(outputs.context)[router["classifier"]].kept.params | dict(router)
    return {"threshold": outputs.assembled["chosen"]["late_threshold"]} if name == "oracle_classifier" else {}


def _imported(outputs: StudyOutputs) -> dict[str, SystemResult]:
    return {
        name: {"params": {}, "validation": None, "test": imported.scores.summary(), "imported": True}
        for name, imported in outputs.imported.items()
    }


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
