import json

import numpy as np
import pytest

from orchestrator.evaluation.ranking import candidate_pool, rank_pool, ranking_table
from orchestrator.stages.routing import classification
from tests.integration.stages.material import SMALL, read_lines, trials_of, write_corpus
from tests.planted import planted_documents
from trainables.corpus.example import analyse
from trainables.corpus.sample import sample_documents
from trainables.rouge.scorer import rewards

PLAIN = {
    "name": "plain",
    "defaults": {"epochs": 1, "lr": 0.01},
    "systems": {"banditsum": {"model": "banditsum"}},
}


def test_a_winner_is_retrained_on_everything_with_fresh_seeds(run, tmp_path, corpus):
    settings = {"seeds": 3, "systems.banditsum.trials": 2, "systems.banditsum.search.documents": 32}
    results = run(PLAIN, corpus, settings=settings)
    searched, retrained = (
        trials_of(tmp_path / "study", f"{stage}/banditsum") for stage in ("search", "train")
    )
    assert [trial["history"][-1]["steps"] for trial in searched + retrained] == [2, 2, 6, 6, 6]
    assert len({trial["seed"] for trial in searched + retrained}) == 5
    seeds = results["systems"]["banditsum"]["seeds"]["test"]
    (comparison,) = [
        c for c in results["comparisons"]["test"] if (c["system"], c["against"]) == ("banditsum", "lead")
    ]
    assert comparison["seeds"] == [3, 1]
    assert comparison["difference"] == pytest.approx(
        np.mean(seeds) - results["systems"]["lead"]["test"]["mean"]
    )


def test_a_model_trained_on_reversed_documents_does_best_on_them(run, tmp_path):
    documents = [
        type(d)(d.id, d.sentences, d.sentences[:3], {}, d.split) for d in planted_documents(128, 20, 5)
    ]
    settings = {"systems.backwards.model": "banditsum", "systems.backwards.perturbation": "reverse"}
    results = run(
        PLAIN, write_corpus(tmp_path / "data", documents), settings=settings | {"defaults.epochs": 5}
    )
    matrix = results["perturbations"]
    assert list(matrix["lead"]) == ["original", "random", "reverse", "insert_lead", "insert_lead3"]
    assert matrix["lead"]["original"] == 100
    assert matrix["backwards"]["reverse"] > 80 > 30 > matrix["backwards"]["original"]
    assert results["systems"]["backwards"]["validation"]["mean"] == pytest.approx(
        matrix["backwards"]["original"]
    )


def test_other_systems_join_by_id_or_by_reference(run, tmp_path, corpus):
    some = read_lines(corpus / "test.jsonl")[5:15][::-1]
    (tmp_path / "ids.jsonl").write_text(
        "\n".join(json.dumps({"id": d["id"], "summary": d["article"][:3]}) for d in some)
    )
    (tmp_path / "lines.txt").write_text(
        "".join("<q>".join(d["article"][:3]) + "\n" for d in some) + "Stray.\n"
    )
    (tmp_path / "gold.txt").write_text(
        "".join(" ".join(d["highlights"]).lower() + "\n" for d in some) + "No.\n"
    )
    imports = {
        "by_id": {"predictions": str(tmp_path / "ids.jsonl")},
        "by_text": {"predictions": str(tmp_path / "lines.txt"), "references": str(tmp_path / "gold.txt")},
    }
    results = run(PLAIN | {"imports": imports}, corpus)
    against_lead = {c["system"]: c for c in results["comparisons"]["test"] if c["against"] == "lead"}
    for name in imports:  # they are the lead, so on the documents in common they must equal it
        assert (against_lead[name]["documents"], against_lead[name]["difference"]) == (10, 0)


def test_the_sweep_picks_the_threshold_of_the_best_oracle_routing(run, tmp_path, corpus):
    results = run(SMALL, corpus)
    folder = json.loads((tmp_path / "study/study.json").read_text())["stages"]["sweep"]
    sweep = json.loads((tmp_path / "study" / folder / "manifest.json").read_text())["result"]
    assert sweep["scores"][sweep["thresholds"].index(results["chosen"]["late_threshold"])] == max(
        sweep["scores"]
    )
    parts = [results["systems"][name]["validation"]["mean"] for name in ("lead", "banditsum_kl")]
    assert max(parts) < max(sweep["scores"]) < results["systems"]["oracle"]["validation"]["mean"]


def test_matchsum_gets_its_extractor_and_every_system_is_ranked(run, corpus):
    systems = {
        "bertsum": {"model": "bertsum", "params": {"validations": 3, "feedforward": 32}},
        "matchsum": {
            "model": "matchsum",
            "inputs": {"extractor": "bertsum"},
            "params": {"checkpoint": "early"},
        },
    }
    results = run(PLAIN | {"systems": systems, "analyses": {"ranking": {"documents": 10}}}, corpus)
    assert results["ranking"].keys() == systems.keys()
    assert results["ranking"]["bertsum"]["validation"]["found"]["20"] > 20 * 20 / 120  # chance


def test_a_perfect_ranker_finds_the_top_20_and_an_indifferent_one_does_not():
    examples = [
        analyse(d, "english")
        for d in sample_documents(train=30, validation=0, test=0)
        if len(d.sentences) > 10
    ]
    perfect = np.stack([rank_pool(e, 3, lambda subsets, e=e: rewards(e, subsets), 120, 0) for e in examples])
    indifferent = np.stack(
        [rank_pool(e, 3, lambda subsets: np.zeros(len(subsets)), 120, 0) for e in examples]
    )
    assert ranking_table(perfect)["found"]["10"] > 9.5  # ties in ROUGE fall either way
    assert ranking_table(indifferent)["found"]["20"] == pytest.approx(20 * 20 / 120, abs=1)


def test_the_pool_is_the_top_20_and_an_even_draw_of_the_rest():
    pool = candidate_pool(np.arange(1020), 120, np.random.default_rng(0))
    assert pool[:20].tolist() == list(range(20))
    assert ((pool[20:] - 20) // 10).tolist() == list(range(100))


def test_accuracy_and_auc_equal_scikit_learn_s():
    from sklearn.metrics import accuracy_score, roc_auc_score

    rng = np.random.default_rng(0)
    labels = rng.random(200) < 0.3
    probability = np.round(0.3 * labels + 0.7 * rng.random(200), 1)
    figures = classification(probability, labels)
    assert figures["auc"] == pytest.approx(roc_auc_score(labels, probability))
    assert figures["accuracy"] == pytest.approx(100 * accuracy_score(labels, probability >= 0.5))
    assert figures["majority"] == pytest.approx(100 * (1 - labels.mean()))
