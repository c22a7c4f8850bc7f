"""`test`: the only stage that scores the test split, with what `assemble` has chosen."""

import orjson

from orchestrator.jobs.applying import Application
from orchestrator.stages.applying import ApplyingStage, Order
from orchestrator.stages.base import Result
from orchestrator.stages.baselines import baselines
from orchestrator.stages.routing import classifiers, routed
from orchestrator.workspace import Workspace
from trainables.classifiers.routing import to_lead
from trainables.corpus.document import Document
from trainables.corpus.store import Split
from trainables.summarizing import Summary
from trainables.training.outputs import Outputs


class ScoreTest(ApplyingStage):
    """Writes `systems/<system>/<seed>.safetensors`, `classifiers/`, `predictions/` and `references.jsonl`."""

    def orders(self, workspace: Workspace) -> dict[str, Order]:
        test = workspace.data("test")
        summarizers = {
            f"systems/{name}/{seed}": Order(name, Application(model=kept.model, data=test))
            for name in workspace.study.summarizers()
            for seed, kept in enumerate(workspace.models(name))
        }
        return summarizers | {
            f"classifiers/{label}": Order(name, Application(model=kept.model, data=test))
            for label, (name, kept) in classifiers(workspace).items()
        }

    def inputs(self, workspace: Workspace) -> object:
        return self.orders(workspace), workspace.result("assemble"), workspace.study.seed

    def conclude(self, workspace: Workspace, folder: str) -> Result:
        test, storage = workspace.split("test"), workspace.storage
        for name, outputs in _derived(workspace, test, folder).items():
            storage.write(f"{folder}/systems/{name}/0.safetensors", outputs.to_bytes())
        documents = [test.document(index) for index in range(len(test))]
        for name in workspace.result("assemble")["seeds"]:
            outputs = workspace.outputs(f"{folder}/systems/{name}/0.safetensors")
            storage.write(f"{folder}/predictions/{name}.jsonl", _lines(_predictions(documents, outputs)))
        references = [{"id": document.id, "summary": document.reference} for document in documents]
        storage.write(f"{folder}/references.jsonl", _lines(references))
        return {}


def _derived(workspace: Workspace, test: Split, folder: str) -> dict[str, Outputs]:
    study, assembled = workspace.study, workspace.result("assemble")
    systems = baselines(test, study.sentences, study.seed)
    if study.assembly:
        lead, late = systems["lead"], workspace.outputs(f"{folder}/systems/late/0.safetensors")
        systems["oracle_classifier"] = routed(
            lead, late, test.proportion >= assembled["chosen"]["late_threshold"]
        )
        for name, router in assembled["routers"].items():
            probability = workspace.outputs(
                f"{folder}/classifiers/{router['classifier']}.safetensors"
            ).probability
            systems[name] = routed(lead, late, to_lead(probability, router["cutoff"]))
    return systems


def _predictions(documents: list[Document], outputs: Outputs) -> list[dict]:
    records, routes = [], outputs.arrays.get("to_lead")
    for row, (document, picks) in enumerate(zip(documents, outputs.arrays["picks"].tolist(), strict=True)):
        indices = [index for index in picks if index >= 0]
        route = None if routes is None else "lead" if routes[row] else "late"
        records.append(
            Summary(indices, [document.sentences[i] for i in indices], document.id, route).record()
        )
    return records


def _lines(records: list[dict]) -> bytes:
    return b"".join(orjson.dumps(record) + b"\n" for record in records)
