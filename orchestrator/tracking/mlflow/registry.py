"""A model folder as a registered MLflow pyfunc that needs no installed leadsum."""

import ast
import hashlib
import shutil
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import mlflow.pyfunc
from mlflow import MlflowClient
from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import Array, ColSpec, DataType, ParamSchema, ParamSpec, Schema

import trainables

CONTENT_TAG = "leadsum.content"
EXAMPLE = "The river rose overnight. Two roads are closed. Nobody was hurt. More rain is due on Friday."
SIGNATURE = ModelSignature(
    inputs=Schema([ColSpec(DataType.string, "text")]),
    outputs=Schema(
        [
            ColSpec(Array(DataType.string), "summary"),
            ColSpec(Array(DataType.long), "indices"),
            ColSpec(DataType.string, "route", required=False),
        ]
    ),
    params=ParamSchema([ParamSpec("sentences", DataType.long, default=0)]),  # 0: the model's own length
)
_PACKAGE = Path(trainables.__file__).parent


def register(client: MlflowClient, experiment_id: str, run_id: str, name: str, folder: Path) -> None:
    content = _digest(folder)
    _ensure_registered_name(client, name)
    if client.search_model_versions(f'name = "{name}" AND tags.`{CONTENT_TAG}` = "{content}"'):
        return
    logged = _log(client, experiment_id, run_id, folder, content)
    # A "models:/" source would be looked up in MLflow's default database, not in this client's.
    source = logged.artifact_location
    client.create_model_version(name, source, run_id, {CONTENT_TAG: content}, model_id=logged.model_id)


def _ensure_registered_name(client: MlflowClient, name: str) -> None:
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise


def _log(client: MlflowClient, experiment_id: str, run_id: str, folder: Path, content: str) -> LoggedModel:
    """Upload the pyfunc, into the logged model of an interrupted attempt if there is one."""
    earlier = client.search_logged_models([experiment_id], f"tags.`{CONTENT_TAG}` = '{content}'")
    logged = (
        earlier[0]
        if earlier
        else client.create_logged_model(experiment_id, "model", run_id, {CONTENT_TAG: content})
    )
    with tempfile.TemporaryDirectory() as scratch:
        description = Model(artifact_path=logged.artifact_location, run_id=run_id, model_id=logged.model_id)
        client.log_model_artifacts(logged.model_id, str(_save(folder, Path(scratch), description)))
    client.finalize_logged_model(logged.model_id, "READY")
    if all(output.model_id != logged.model_id for output in client.get_run(run_id).outputs.model_outputs):
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
    return logged


def _save(folder: Path, scratch: Path, description: Model) -> Path:
    code = shutil.copytree(_PACKAGE, scratch / _PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    mlflow.pyfunc.save_model(
        scratch / "pyfunc",
        mlflow_model=description,
        python_model=str(Path(__file__).with_name("served_model.py")),
        artifacts={"model": folder.as_uri()},
        code_paths=[str(code)],
        signature=SIGNATURE,
        input_example={"text": [EXAMPLE]},
        pip_requirements=_requirements(),
    )
    return scratch / "pyfunc"


def _requirements() -> list[str]:
    """MLflow and whatever `trainables` imports, at the installed versions less any "+cpu"."""
    modules = set().union(*map(_imports, _PACKAGE.rglob("*.py"))) - {_PACKAGE.name, *sys.stdlib_module_names}
    providers = metadata.packages_distributions()
    names = {"mlflow"}.union(*(providers.get(module, ()) for module in modules))
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(names)]


def _imports(source: Path) -> set[str]:
    modules = []
    for node in ast.walk(ast.parse(source.read_bytes())):
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            modules.append(node.module)
    return {module.partition(".")[0] for module in modules}


def _digest(folder: Path) -> str:
    if not folder.is_dir():
        raise FileNotFoundError(f"No such folder: {folder}")
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        with path.open("rb") as file:
            digest.update(bytes(path.relative_to(folder)) + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
