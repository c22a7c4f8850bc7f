"""A plug-in's setting that is a tuple, searched over lists."""

from tests.integration.stages.material import trials_of

PLUGIN = """
from dataclasses import dataclass

from trainables.registry import MODELS
from trainables.summarizers.banditsum import BanditSum


@MODELS.register("layered")
class Layered(BanditSum):
    @dataclass(frozen=True, kw_only=True)
    class Config(BanditSum.Config):
        sizes: tuple[int, ...] = (4,)
"""


def test_each_list_of_a_grid_is_a_trial(run, corpus, tmp_path):
    (tmp_path / "layered.py").write_text(PLUGIN)
    system = {"model": "layered", "params": {"steps": 1, "sizes": {"grid": [[8], [8, 4]]}}}
    study = {"name": "lists", "plugins": [str(tmp_path / "layered.py")], "systems": {"s": system}}
    run(study, corpus, until="assemble")
    trials = trials_of(tmp_path / "study", "search/s")
    assert [(t["params"]["sizes"], t["state"]) for t in trials] == [([8], "complete"), ([8, 4], "complete")]
