"""A disk that fills, and files that are cut short."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from tests.integration.faults.resumption import check_finished
from tests.integration.faults.studies import STEPS

pytestmark = pytest.mark.slow


@pytest.fixture
def small_disk(study):
    disk = study.folder / "disk"
    disk.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", disk]
    if os.geteuid() or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    study.out = str(disk / "out")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_stops_the_study_and_fails_no_trial(study, small_disk):
    moments = [
        {"stage": "prepare", "step": "end"},
        {"stage": "search/base", "trial": 1, "step": 3},
        {"stage": "search/base", "step": "end"},
        {"stage": "test", "step": "end"},
    ]
    for moment in moments:
        study.hold(**moment)
        driver = study.run(*["--in-process"] * ("trial" not in moment))
        study.held(driver)
        with suppress(OSError), (small_disk / "filler").open("wb", buffering=0) as filler:
            while True:
                filler.write(bytes(1 << 20))
        study.release()
        message = driver.finish(1).stderr
        assert "Traceback" not in message
        assert "space" in message.splitlines()[-1]
        assert not list(Path(study.out).glob(f"stages/{moment['stage']}/*/manifest.json"))
        assert study.state in ("failed", "interrupted")
        (small_disk / "filler").unlink()
    study.run("--in-process").finish()
    assert study.numbers("search/base", 1) == [0, 1, 2, 3, 2, 3, 4, 5]
    check_finished(study)


def test_a_truncated_checkpoint_gives_way_to_the_one_before_and_a_truncated_stage_runs_again(study):
    study.hold("search/base", 5, trial=1)
    driver = study.run("--in-process")
    study.held(driver)
    driver.kill_all()
    study.release()
    truncate(study, "stages/search/base/*/trials/1/checkpoints/2/tensors.safetensors")
    study.run("--in-process").finish()
    assert study.numbers("search/base", 1) == [*range(STEPS), 2, 3, 4, 5]
    check_finished(study)

    truncate(study, "stages/search/late/*/trials/0/rounds/*/model/weights.safetensors")
    assert "damaged, so its stage runs again" in study.run("--in-process").finish().stderr
    assert study.numbers("search/late", 0) == [*range(STEPS)] * 2
    assert study.numbers("search/base", 0) == [*range(STEPS)]


def truncate(study, pattern):
    (path,) = Path(study.out).glob(pattern)
    os.truncate(path, path.stat().st_size // 2)
