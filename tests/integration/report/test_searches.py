import numpy as np
import pytest

from orchestrator.report.searches import FinishedSearch, history_plot, surface_plot
from orchestrator.search.ledger import Trial
from search_spaces.distributions import Distribution

SPACE = {
    "lr": Distribution(loguniform=[1e-4, 1.0]),
    "beta": Distribution(uniform=[0.0, 1.0]),
    "target": Distribution(choice=["proportion", "gain"]),
}


def trial(number, score, state="complete", **sampled):
    figures = [] if score is None else [{"score": score}]
    return Trial(
        number=number, sampled=sampled, params=sampled, seed=0, started=0, state=state, history=figures
    )


def search(trials):
    winner = max((t for t in trials if t.has_model), key=lambda t: t.score)
    return FinishedSearch(name="s", system="s", space=SPACE, trials=trials, winner=winner)


@pytest.mark.parametrize(("lr", "edges"), [(1.2e-4, {"lr": "low"}), (1e-3, {}), (0.7, {"lr": "high"})])
def test_an_edge_is_measured_on_the_scale_of_its_range(lr, edges):
    winner = trial(0, 2.0, lr=lr, beta=0.5)
    assert search([winner, trial(1, 1.0, lr=0.01, beta=0.0)]).edges() == edges
    assert search([winner]).edges() == {}


def test_importance_finds_the_parameter_that_matters_beside_a_conditional_one():
    rng, trials = np.random.default_rng(0), []
    for number, power in enumerate(rng.uniform(-4, 0, 40).tolist()):
        others = {"target": "gain"} if number % 2 else {"target": "proportion", "beta": rng.random()}
        trials.append(trial(number, power, lr=10**power, **others))
    importances = search(trials).importances()
    assert importances.keys() == SPACE.keys()
    assert importances["lr"] > 0.6
    assert search(trials[:7]).importances() == {}


def test_failed_and_pruned_trials_are_drawn():
    found = search([
        trial(0, None, "failed", lr=1.0, beta=0.1),
        trial(1, 30.0, lr=0.1, beta=0.2),
        trial(2, 30.0, "pruned", lr=0.01, beta=0.3),
    ])  # fmt: skip
    svg = history_plot(found, 1, "#000000", "", "Score").svg
    assert all(f">{state}<" in svg for state in ("Complete", "Pruned", "Failed"))
    assert ">Winner<" in surface_plot(found, 1, "beta", "lr", "", "Score").svg
    assert surface_plot(found, 1, "threshold", "removal", "", "Score") is None
