import pytest

from tests.integration.stages.conftest import corpus, run  # noqa: F401
from tests.integration.stages.material import SMALL
from trainables.training.trainer import Trainer


def interrupted_kernel(*_):
    """What Python raises when a compiled function returns with a Ctrl-C pending."""
    raise SystemError("returned a result with an exception set") from KeyboardInterrupt()


def test_ctrl_c_within_a_kernel_stops_the_study_and_fails_no_trial(run, corpus, monkeypatch):  # noqa: F811
    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "step", interrupted_kernel)
        with pytest.raises(KeyboardInterrupt):
            run(SMALL, corpus)
    assert not any(stage["failed"] for stage in run(SMALL, corpus)["stages"].values())
