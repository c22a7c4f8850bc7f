"""The CPU image's install steps, in a clean virtual environment in place of its base image."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from tests import CHECKOUT
from tests.services import program

pytestmark = pytest.mark.slow


def test_the_install_steps_give_a_working_leadsum(tmp_path):
    if not os.environ.get("LEADSUM_TEST_INSTALL"):
        pytest.skip("downloads every dependency: set LEADSUM_TEST_INSTALL=1")
    recipe, source, venv = (
        (CHECKOUT / "docker/cpu.Dockerfile").read_text(),
        tmp_path / "source",
        tmp_path / "venv",
    )
    listing = [program("git"), "ls-files", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=CHECKOUT, text=True).splitlines():
        if (CHECKOUT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, source / name)
    shutil.copy(source / "docker/constraints.txt", source)
    env = os.environ | {"VIRTUAL_ENV": str(venv), "PATH": f"{venv}/bin{os.pathsep}{os.environ['PATH']}"}
    env.setdefault("UV_TORCH_BACKEND", re.search(r"UV_TORCH_BACKEND=(\w+)", recipe)[1])
    if not env["UV_TORCH_BACKEND"]:  # for a package mirror that serves CPU builds itself
        del env["UV_TORCH_BACKEND"]
    steps = re.findall(r"(?:&& |RUN )((?:uv )?pip install [^\\\n]+)", recipe)
    assert len(steps) == 3
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    for step in [*steps, "uv pip check"]:
        subprocess.run(shlex.split(step), cwd=source, env=env, check=True)
    command = [venv / "bin/leadsum", "run", "demo", "--dry-run"]
    assert "search/banditsum_kl" in subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
