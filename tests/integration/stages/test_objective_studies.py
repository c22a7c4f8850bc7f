"""A whole study under an objective of the user's own."""

import numpy as np
import pytest
from rouge_score.rouge_scorer import RougeScorer

from tests.integration.stages.material import computed, read_lines
from tests.integration.stages.test_lengths import PLAIN

ROUTED = PLAIN | {"assembly": {"late": {"model": "bertsum", "params": {"layers": 0}}}}


def test_every_system_is_scored_and_chosen_by_recall(run, corpus, tmp_path, caplog):
    documents = read_lines(corpus / "test.jsonl")
    whole = tmp_path / "whole.jsonl"
    whole.write_text((corpus / "test.jsonl").read_text().replace('"article"', '"prediction"'))
    settings = {"objective": "rouge2_recall", "words": 30, "imports.whole.predictions": str(whole)}
    results = run(ROUTED, corpus, settings=settings)
    scorer, systems = RougeScorer(["rouge2"], use_stemmer=True), results["systems"]
    for name in systems.keys() - {"whole"}:
        picked = [line["indices"] for line in read_lines(tmp_path / f"study/predictions/{name}.jsonl")]
        summaries = [
            "\n".join(d["article"][i] for i in own) for d, own in zip(documents, picked, strict=True)
        ]
        scores = [
            scorer.score("\n".join(d["highlights"]), summary)["rouge2"]
            for d, summary in zip(documents, summaries, strict=True)
        ]
        _, recall, f1 = 100 * np.mean(scores, axis=0)
        assert (systems[name]["test"]["mean"], systems[name]["test"]["rouge2"]) == pytest.approx((recall, f1))
        assert systems[name]["validation"]["mean"] == pytest.approx(
            systems[name]["validation"]["rouge2_recall"]
        )
        assert max(len(summary.split()) for summary in summaries) <= 30
    assert "exceed the budget of 30 words" in caplog.text
    assert systems["whole"]["test"]["mean"] == pytest.approx(systems["whole"]["test"]["rouge2_recall"])


def test_only_another_objective_trains_again(run, corpus):
    first = run(PLAIN, corpus, until="assemble")
    equal = {"objective": {"rouge1": 2, "rouge2": 2, "rougeLsum": 2}}
    assert "search/banditsum" not in computed(run(PLAIN, corpus, until="assemble", settings=equal))
    other = run(PLAIN, corpus, until="assemble", settings={"objective": "rouge2"})
    assert computed(other) == computed(first) - {"prepare"}
