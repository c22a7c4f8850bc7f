"""A model folder as an MLflow pyfunc that needs no installed leadsum."""

import shutil
from importlib import metadata
from pathlib import Path

import mlflow.pyfunc
import yaml
from mlflow.models import Model

import trainables
from orchestrator.tracking.mlflow.moved import MLMODEL
from trainables.inference.requirements import model_requirements

EXAMPLE = "The river rose overnight. Two roads are closed. Nobody was hurt. More rain is due on Friday."
_PACKAGE = Path(trainables.__file__).parent
_SERVING = ("mlflow", "pandas")  # what `served_model` itself imports


def save_pyfunc(folder: Path, scratch: Path, description: Model) -> Path:
    """Write the pyfunc of the model in `folder` somewhere in the empty folder `scratch`, and say where."""
    requirements = [f"{name}=={metadata.version(name)}" for name in _SERVING] + model_requirements(folder)
    code = shutil.copytree(_PACKAGE, scratch / _PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    # MLflow cannot find a folder whose own name has to be escaped in a URI, as one with an accent does.
    model = shutil.copytree(folder, scratch / "model")
    mlflow.pyfunc.save_model(
        scratch / "pyfunc",
        mlflow_model=description,
        python_model=str(Path(__file__).with_name("served_model.py")),
        artifacts={"model": model.as_uri()},
        code_paths=[str(code)],
        signature=Model.from_dict(yaml.safe_load(MLMODEL.read_text())).signature,
        input_example={"text": [EXAMPLE]},
        pip_requirements=requirements,
    )
    return scratch / "pyfunc"
