"""The content of `results.json`, but for the stages' timings."""

from orchestrator.analysis.caveats import caveats
from orchestrator.analysis.comparisons import comparisons, intervals
from orchestrator.analysis.judge import judge
from orchestrator.analysis.leaderboard import leaderboard
from orchestrator.analysis.lengths import mean_lengths
from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.artifacts.results import (
    FORMAT,
    DataResult,
    RankingResult,
    Results,
    SystemResult,
    UnreadResult,
    objective_result,
)
from orchestrator.stages.baselines import LEAD_K
from orchestrator.stages.kinds import Kind
from orchestrator.stages.routing import classifiers
from trainables.corpus.perturbations import PERTURBATIONS
from trainables.model_folder import ENSEMBLE
from trainables.settings import Params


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
