"""Studies: beginning a file, estimating and running one, and looking at its folder afterwards."""

import json
import logging
import os
import tempfile
import time as clock
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

from leadsum.corpora import Reading
from trainables.errors import InputError, unknown

if TYPE_CHECKING:
    from orchestrator.ray.doctor import Diagnosis
    from orchestrator.ray.executor import RayExecutor
    from orchestrator.storage.results import PartialResults, Results
    from orchestrator.study.dry_run import DryRun
    from orchestrator.tracking.progress import Status
    from search_spaces.schema import Study

_SCHEMA = "study.schema.json"


def run(
    study: str | Path | Mapping[str, Any] = "demo",
    *,
    data: str | Path | None = None,
    out: str | Path | None = None,
    time: str | None = None,
    settings: Mapping[str, Any] | Iterable[str] = (),
    sentences: int | Literal["auto"] | None = None,
    max_sentences: int | Literal["auto"] | None = None,
    words: int | None = None,
    teacher: str | None = None,
    teacher_url: str | None = None,
    instruction: str | None = None,
    address: str | None = None,
    until: str | None = None,
    in_process: bool = False,
    **reading: Unpack[Reading],
) -> "Results | PartialResults":
    """Prepare, search, assemble, test and report. Running it again resumes.

    `data`, `time`, the lengths and the reading options each replace that key of the study. A Ray that is
    already initialised is used, and left running.

    Example:
        >>> results = leadsum.run("auto", data="articles.csv", time="15m", settings={"refit": True})
        >>> results["systems"][results["recommended"]]["test"]

    Args:
        study: A YAML file, or one of: auto, demo, laptop, thesis, perturbations, ranking. In Python, also a
            mapping.
        data: The corpus: a file, a folder or an s3:// address.
        out: The study's folder or s3:// prefix. runs/<name> by default.
        time: End within this time, such as "90s", "15m" or "2h".
        settings: Change keys of the study, each as KEY=VALUE. In Python, also a mapping of dotted keys.
        sentences: Sentences in a summary. With "auto", each model chooses.
        max_sentences: Sentences read of each document. All by default.
        words: A hard cap on a summary's words.
        teacher: A large model that first writes references for a sample of the documents that have none: a
            Hugging Face model, or one at `teacher_url`. Its time is not part of `time`.
        teacher_url: An OpenAI-compatible endpoint, to which those documents are sent. The key is read from
            OPENAI_API_KEY.
        instruction: What the teacher's summaries should give, such as "the risks, in 60 words".
        address: Join a Ray cluster: "auto" or HOST:PORT. Without it, Ray starts on this machine.
        until: The stage to stop at. "assemble" leaves the test split unread.
        in_process: Run one trial after another in this process, without Ray, as for a debugger.
        **reading: How the files are read, such as `text_field`. `Reading` lists the options.

    Returns:
        The content of the study's `results.json`. If the run stopped before `assemble`, only `study` and
        `stages`.

    Raises:
        InputError: If the study, the data or the resources are wrong, or the time is too short.
        RunError: If the work could not be done. The same call resumes it.
    """
    began = clock.time()  # the imports take seconds, which count towards the time limit

    from orchestrator.study.launch import launch

    def on_ray(loaded: "Study") -> "RayExecutor":
        from orchestrator.ray.executor import RayExecutor

        return RayExecutor(loaded, address)

    if in_process and address:
        raise InputError("--in-process uses no Ray, so it takes no --address.")
    keys = {"time": time, "sentences": sentences, "max_sentences": max_sentences, "words": words}
    keys |= {"teacher.name": teacher, "teacher.url": teacher_url, "teacher.instruction": instruction}
    return launch(
        study, _changes(settings, keys, data, reading), out, until, None if in_process else on_ray, began
    )


def dry_run(
    study: str | Path | Mapping[str, Any] = "demo",
    *,
    data: str | Path | None = None,
    time: str | None = None,
    settings: Mapping[str, Any] | Iterable[str] = (),
    sentences: int | Literal["auto"] | None = None,
    max_sentences: int | Literal["auto"] | None = None,
    words: int | None = None,
    teacher: str | None = None,
    teacher_url: str | None = None,
    instruction: str | None = None,
    until: str | None = None,
    **reading: Unpack[Reading],
) -> "DryRun":
    """Estimate what a study would cost if it ran from nothing. Nothing is trained.

    Example:
        >>> leadsum.dry_run("thesis", data="cnndm/")["gpu_hours"]

    Args:
        study: A built-in study's name, a YAML file or a mapping.
        data: The corpus, which is read for its size.
        time: The time that the run would have, such as "15m".
        settings: Changes to the study, as for `run`.
        sentences: Sentences in a summary, or "auto".
        max_sentences: Sentences read of each document, or "auto".
        words: A hard cap on a summary's words.
        teacher: The model that would write the missing references. Its tokens are counted.
        teacher_url: Its endpoint, to which nothing is sent.
        instruction: What its summaries should give.
        until: The stage to stop at.
        **reading: How the files are read, such as `text_field`. `Reading` lists the options.

    Returns:
        Each stage's trials, resources and estimated cost under `stages`, and their totals.

    Raises:
        InputError: If the study or the data is wrong.
    """
    from orchestrator.study.dry_run import cost_of
    from orchestrator.study.launch import find_origin
    from orchestrator.study.plan import build_plan
    from search_spaces.loading import load_study

    keys = {"time": time, "sentences": sentences, "max_sentences": max_sentences, "words": words}
    keys |= {"teacher.name": teacher, "teacher.url": teacher_url, "teacher.instruction": instruction}
    loaded = load_study(study, _changes(settings, keys, data, reading))
    return cost_of(build_plan(loaded, until, needs_data=False, origin=find_origin(loaded)))


def doctor(
    study: str | Path | Mapping[str, Any] = "demo",
    *,
    out: str | Path | None = None,
    address: str | None = None,
    settings: Mapping[str, Any] | Iterable[str] = (),
    timeout: int = 120,
) -> "Diagnosis":
    """Check that a study could run on this machine, or on a cluster.

    It tries each GPU, two workers exchanging gradients, the storage, MLflow and the model cache.

    Example:
        >>> leadsum.doctor("thesis", address="auto", out="s3://bucket/thesis")["ok"]

    Args:
        study: The study whose resources, models and tracking are checked: a built-in one or a YAML file.
        out: The study's folder or s3:// prefix. runs/<name> by default. Nothing is left there.
        address: Join a Ray cluster: "auto" or HOST:PORT. Without it, Ray starts on this machine.
        settings: Change keys of the study, each as KEY=VALUE. In Python, also a mapping of dotted keys.
        timeout: The seconds that each check may take.

    Returns:
        `ok`, and the `checks`, each with its `name`, `node`, `status` (ok, warning, failed or skipped),
        `detail` and `remedy`.

    Raises:
        InputError: If the study is wrong. A check that fails raises nothing.
    """
    from orchestrator.study.launch import find_origin, location_of
    from search_spaces.loading import load_study

    if timeout < 1:
        raise InputError(f"The timeout must be at least 1 second, not {timeout}.")
    loaded = load_study(study, _changes(settings, {}, None, {}))

    from orchestrator.ray.doctor import diagnose
    from orchestrator.study.plan import build_plan

    # The corpus is not checked, so none is fetched.
    plan = build_plan(
        loaded.model_copy(update={"data": loaded.data.model_copy(update={"path": None})}),
        needs_data=False,
        origin=find_origin(loaded),
    )
    return diagnose(plan, location_of(loaded, out), address, timeout)


def status(folder: str | Path) -> "Status":
    """Show how far a study is, whether or not it is running.

    Example:
        >>> leadsum.status("runs/news")["state"]

    Args:
        folder: The study's folder or s3:// prefix.

    Returns:
        Its `state` (running, finished, failed or interrupted), and each of its `stages`.
    """
    from orchestrator.storage.study_folder import open_study
    from orchestrator.tracking.progress import read_status

    storage, description = open_study(folder)
    return read_status(storage, description["study"]["name"])


def report(folder: str | Path) -> str:
    """Build a study's report.html again, from its stages.

    Example:
        >>> webbrowser.open(leadsum.report("runs/news"))

    Args:
        folder: The study's folder or s3:// prefix.

    Returns:
        Where the report is.

    Raises:
        InputError: If the study has no results yet, or its folder is read-only.
    """
    from orchestrator.study.stored import draw_report, stored_outputs

    outputs = stored_outputs(folder)
    storage = outputs.context.storage
    if storage.is_local and not os.access(storage.path(""), os.W_OK):
        raise InputError(
            f"The report is written into {storage.location}, which is read-only. Open the report.html that "
            "is there, or build it again in a copy of the folder."
        )
    with tempfile.TemporaryDirectory() as scratch:
        draw_report(outputs, Path(scratch))
        try:
            for entry in filter(Path.is_dir, Path(scratch).iterdir()):
                storage.delete(entry.name)
            for file in filter(Path.is_file, Path(scratch).rglob("*")):
                storage.write(file.relative_to(scratch).as_posix(), file.read_bytes())
        except PermissionError as error:
            raise InputError(f"Cannot write the report into {storage.location}: {error}.") from error
    return f"{storage.location}/report.html"


def ui(folder: str | Path, port: int = 5000) -> None:
    """Serve the MLflow UI, and print the address of the study's run.

    It serves on loopback until Ctrl-C. The address holds a token, without which nothing is served. For a
    study that is tracked on a server, it prints the address there and returns.

    Example:
        >>> leadsum.ui("runs/news", port=5001)

    Args:
        folder: The study's folder or s3:// prefix.
        port: The port to serve on, on loopback.
    """
    from orchestrator.storage.study_folder import open_study
    from orchestrator.study.stored import draw_report, stored_outputs, stored_tracking_uri
    from orchestrator.tracking.mlflow.ui import holds_answer, replay, serve_ui, writable

    storage, description = open_study(folder)
    study_id = description["id"]
    if uri := os.environ.get("MLFLOW_TRACKING_URI") or stored_tracking_uri(description):
        serve_ui(storage, uri, port, study_id)
        return
    # A study on S3 may have gone on elsewhere. In a folder, a driver that is at work is the only writer.
    has_driver = storage.is_local and status(folder)["state"] == "running"
    with writable(storage) as home:
        is_current = has_driver or (holds_answer(home, study_id) and storage.is_local)
        if not is_current and description["stages"]:
            try:
                outputs = stored_outputs(folder)
                with tempfile.TemporaryDirectory() as scratch:  # an earlier release kept no shareable report
                    draw_report(outputs, Path(scratch))
                    replay(outputs.context, study_id, home, Path(scratch))
            except InputError as error:  # it is being extended, and what MLflow has is still worth showing
                logging.getLogger("leadsum").warning("%s", error)
        serve_ui(home, None, port, study_id)


def init(study: str = "laptop", path: str | Path = "study.yaml") -> Path:
    """Write a commented study file to edit, and its JSON Schema.

    The schema lies beside the file, and editors complete and check keys from it.

    Example:
        >>> leadsum.init("thesis", "mine.yaml")

    Args:
        study: The built-in study to start from.
        path: The file to write. One that exists is never overwritten.

    Returns:
        That file.
    """
    from search_spaces.loading import BUILT_IN, built_in_studies
    from search_spaces.spaces import json_schema

    if Path(study).suffix in (".yaml", ".yml"):  # `leadsum init mine.yaml`
        study, path = "laptop", study
    if study not in built_in_studies():
        raise unknown("study", study, built_in_studies())
    text, target = (BUILT_IN / f"{study}.yaml").read_text(encoding="utf-8"), Path(path).expanduser()
    schema = json.dumps(json_schema(), indent=1) + "\n"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("x", encoding="utf-8") as file:
            file.write(f"# yaml-language-server: $schema=./{_SCHEMA}\n{text}")
        target.with_name(_SCHEMA).write_text(schema)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}. Name another file with --out.") from error
    return target


def _changes(
    settings: Mapping[str, Any] | Iterable[str],
    keys: Mapping[str, object],
    data: str | Path | None,
    reading: Reading,
) -> dict[str, object]:
    """Dotted keys of the study and their new values. An argument that was given wins over `settings`."""
    from search_spaces.loading import parse_setting
    from trainables.corpus.readers import ReadOptions

    of_data = {"path": None if data is None else str(data), **asdict(ReadOptions(**reading))}
    given = {**keys, **{f"data.{name}": value for name, value in of_data.items()}}
    changes = dict(settings.items() if isinstance(settings, Mapping) else map(parse_setting, settings))
    return changes | {key: value for key, value in given.items() if value is not None}
