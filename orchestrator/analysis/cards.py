"""What a study's results say of one system, for its model card."""

from pathlib import PurePosixPath

from orchestrator.artifacts.results import Results, ensemble_members
from search_spaces.schema import Study
from trainables.inference.card import CardFacts, CardGain, CardMember, CardScores
from trainables.model_folder import ENSEMBLE


def card_facts(study: Study, results: Results, system: str) -> CardFacts:
    data, entry = results["data"], results["systems"][system]
    scores = []
    for split, summary in (("validation", entry["validation"]), ("test", entry["test"])):
        if summary:
            interval = results["intervals"][split].get(system)
            scores.append(
                CardScores(
                    split=split,
                    documents=int(summary["documents"]),
                    rouge1=summary["rouge1"],
                    rouge2=summary["rouge2"],
                    rougeLsum=summary["rougeLsum"],
                    mean=summary["mean"],
                    words=results["lengths"][split]["systems"][system]["words"],
                    interval=(interval[0], interval[1]) if interval else None,
                )
            )
    gains = [
        CardGain(
            split=split,
            against=c["against"],
            difference=c["difference"],
            interval=None if c["low"] is None or c["high"] is None else (c["low"], c["high"]),
        )
        for split, comparisons in results["comparisons"].items()
        for c in comparisons
        if c["system"] == system and (c["against"] in ("lead", "lead_k") or system == ENSEMBLE)
    ]
    members = [
        CardMember(stage=m["stage"], trial=m["trial"], weight=m["weight"], score=m["score"])
        for m in ensemble_members(results)
        if system == ENSEMBLE
    ]
    return CardFacts(
        name=system,
        study=study.name,
        data=PurePosixPath(study.data.path).name if study.data.path else "leadsum's synthetic sample",
        documents=data["documents"],
        scores=scores,
        gains=gains,
        objective=study.scoring,
        members=members,
        synthetic=data["synthetic"],
        language=study.data.language,
        limits=[warning for warning in results["warnings"] if "synthetic" not in warning],
    )
