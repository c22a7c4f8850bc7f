"""Copies of a study's current outputs at the top of its folder, where people look for them."""

import shutil

from orchestrator.artifacts.manifests import ArtifactRef
from orchestrator.artifacts.results import Results
from orchestrator.artifacts.study_folder import StudyDescription, describe
from orchestrator.stages.context import StudyContext
from orchestrator.stages.kinds import Kind
from orchestrator.storage import Storage


def export(context: StudyContext, description: StudyDescription, results: Results) -> None:
    """Only what has changed is copied, and only what an earlier export wrote is removed."""
    storage, wanted, exported = context.storage, _outputs(context), description["exported"]
    stale = [
        n
        for n, stored in wanted.items()
        if exported.get(n) != stored.digest or not _is_whole(storage, n, stored)
    ]
    dropped = exported.keys() - wanted.keys()
    if stale or dropped:
        exported |= dict.fromkeys(stale)  # in case this is cut short
        describe(storage, description, context.study)
    for name in [*dropped, *stale]:
        storage.delete(name)
    for name in stale:
        _copy(storage, wanted[name].location, name)
    storage.write_json("results.json", results)
    description["exported"] = {name: stored.digest for name, stored in wanted.items()}
    description["stages"] = {name: done.folder for name, done in context.done.items()}
    describe(storage, description, context.study)


def _outputs(context: StudyContext) -> dict[str, ArtifactRef]:
    done, assembled = context.done, context.manifest(Kind.ASSEMBLE)
    outputs = {f"models/{name}": context.models(name)[0].model for name in context.study.summarizers()}
    outputs |= {
        f"models/{n}": assembled.stored(f"models/{n}")
        for n in ("lead", "random", *assembled.result["routers"])
    }
    outputs |= {
        name: done["report"].stored(name) for name in {file.split("/")[0] for file in done["report"].files}
    }
    if "test" in done:
        outputs |= {name: done["test"].stored(name) for name in ("predictions", "references.jsonl")}
    return outputs


def _is_whole(storage: Storage, name: str, stored: ArtifactRef) -> bool:
    sizes = [list(storage.list(folder).values()) for folder in (name, stored.location)]
    return storage.exists(name) and sum(sizes[0]) >= sum(sizes[1])


def _copy(storage: Storage, source: str, name: str) -> None:
    path = storage.fetch(source)
    if path.is_file():
        storage.write(name, path.read_bytes())
    else:
        shutil.copytree(path, storage.path(name))
        storage.publish(name)
