import shutil

import pytest

from trainables.model_folder import describe_model


@pytest.fixture
def folder(bench):
    """An untrained `light` model."""
    return bench.saved(bench.model("banditsum"), "banditsum")


@pytest.fixture
def routed(bench, folder):
    """Makes a LeadClassifySum around it. A cutoff of 0 sends everything to the lead, and 1 nothing."""

    def make(cutoff, **more):
        target = bench.new_folder()
        shutil.copytree(folder, target / "late")
        shutil.copytree(bench.saved(bench.model("lead_classifier"), "lead_classifier"), target / "classifier")
        describe_model(target, "lead_classify_sum", 3, 100, "unicode", cutoff=cutoff, **more)
        return target

    return make
