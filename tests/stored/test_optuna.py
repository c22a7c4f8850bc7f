"""A study stored before there was an `optuna.db` gets one from its ledgers."""

import optuna

from tests.integration.stages.material import computed, trials_of
from tests.stored.record import STUDY


def test_a_finished_study_gets_its_optuna_database_with_nothing_trained(unpack, run):
    stored = unpack("format-1")
    out = stored / "finished"
    results = run(STUDY, stored / "data", out)
    searches = {name for name in results["stages"] if name.startswith("search/")}
    assert not searches & computed(results)
    for name in searches:
        found = optuna.load_study(study_name=name, storage=f"sqlite:///{out}/optuna.db").trials
        assert [trial.params for trial in found] == [trial["sampled"] for trial in trials_of(out, name)]
