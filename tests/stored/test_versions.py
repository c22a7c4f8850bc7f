"""A stage whose outputs change must have a new version, or a stored study would keep the old ones unawares.

If this fails, raise the `version` of the first stage that it names, and record a new sample.
"""

import filecmp
import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from tests.stored.record import NEWEST, studies


def manifests(study):
    folders = json.loads((study / "study.json").read_text())["stages"]
    return {
        name: (study / f, json.loads((study / f / "manifest.json").read_text()))
        for name, f in folders.items()
    }


def differences(stored, fresh, files):
    for name in files:
        if not (fresh / name).exists():
            yield name
        elif name.endswith(".safetensors"):
            old, new = (safetensors.numpy.load_file(folder / name) for folder in (stored, fresh))
            if old.keys() != new.keys() or not are_close(old, new):
                yield name
        elif name.endswith((".values", ".ends", ".jsonl")) and not filecmp.cmp(stored / name, fresh / name):
            yield name


def are_close(old, new):
    """Processors differ in the last digits, which Adam magnifies in a few weights that have no gradient."""
    if any(old[key].shape != new[key].shape for key in old):
        return False
    whole = [key for key in old if old[key].dtype.kind != "f"]
    close = [np.isclose(old[key], new[key], rtol=2e-3, atol=1e-4, equal_nan=True).ravel() for key in old]
    return all((old[key] == new[key]).all() for key in whole) and np.concatenate(close).mean() > 0.95


@pytest.mark.parametrize("name", studies(Path()))
def test_each_stage_still_gives_what_its_version_gave(name, unpack, run, tmp_path):
    stored = unpack(NEWEST)
    run(*studies(stored)[name], tmp_path / "fresh")
    fresh = manifests(tmp_path / "fresh")
    for stage, (folder, manifest) in manifests(stored / name).items():
        assert fresh[stage][1]["version"] == manifest["version"], f"{stage}: record a new sample"
        if stage != "report":  # `leadsum report` draws it again whenever it is asked
            assert list(differences(folder, fresh[stage][0], manifest["files"])) == [], stage
