"""`test`: the only stage that scores the test split, with what `assemble` has chosen."""

from collections.abc import Mapping, Sequence

import orjson

from orchestrator.stages.base import InferenceStage, Request, Result
from orchestrator.stages.baselines import Baselines
from orchestrator.stages.context import Kind, StudyContext
from orchestrator.stages.ensemble import dearest_system
from orchestrator.stages.jobs import InferenceSpec
from orchestrator.stages.routing import classifiers, routed
from trainables.classifiers.routing import to_lead
from trainables.corpus.document import Document
from trainables.corpus.store import Split
from trainables.inference.summary import Summary, SummaryRecord
from trainables.model_folder import ENSEMBLE
from trainables.training.outputs import Outputs


class ScoreTest(InferenceStage):
    """Writes `systems/<system>/<seed>.safetensors`, `classifiers/`, `predictions/` and `references.jsonl`."""

    kind = Kind.TEST

    def requests(self, context: StudyContext) -> dict[str, Request]:
        test = context.data("test")
        summarizers = {
            f"systems/{name}/{seed}": Request(name, InferenceSpec(model=kept.model, data=test))
            for name in context.study.summarizers()
            for seed, kept in enumerate(context.models(name))
        }
        if context.study.ensemble:
            spec = InferenceSpec(model=context.manifest(Kind.ENSEMBLE).stored("model"), data=test)
            # It takes the longest, so it goes first.
            summarizers = {
                f"systems/{ENSEMBLE}/0": Request(dearest_system(context.study), spec)
            } | summarizers
        if context.refitted:
            label, model = f"systems/{context.refitted}/0", context.manifest(Kind.REFIT).stored("model")
            summarizers[label] = summarizers[label]._replace(spec=InferenceSpec(model=model, data=test))
        return summarizers | {
            f"classifiers/{label}": Request(name, InferenceSpec(model=kept.model, data=test))
            for label, (name, kept) in classifiers(context).items()
        }

    def inputs(self, context: StudyContext) -> object:
        return super().inputs(context), context.assembled, context.study.seed

    def conclude(self, context: StudyContext, folder: str) -> Result:
        test, storage = context.split("test"), context.storage
        for name, outputs in _derived(context, test, folder).items():
            storage.write(f"{folder}/systems/{name}/0.safetensors", outputs.to_bytes())
        documents = [test.document(index) for index in range(len(test))]
        for name in context.assembled["seeds"]:
            outputs = context.outputs(f"{folder}/systems/{name}/0.safetensors")
            storage.write(f"{folder}/predictions/{name}.jsonl", _lines(_predictions(documents, outputs)))
        references = [_reference(document) for document in documents]
        storage.write(f"{folder}/references.jsonl", _lines(references))
        return {}


def _derived(context: StudyContext, test: Split, folder: str) -> dict[str, Outputs]:
    """The systems that need no model, or only the outputs of others."""
    baselines, assembled = Baselines.of(context), context.assembled
    systems = baselines.outputs(test, assembled.get("lead_k")) | {"oracle": baselines.oracle(test)}
    if context.study.assembly:
        lead, late = baselines.routed_lead(test), context.outputs(f"{folder}/systems/late/0.safetensors")
        systems["oracle_classifier"] = routed(lead, late, test.proportion >= context.swept["threshold"])
        for name, router in assembled["routers"].items():
            classified = context.outputs(f"{folder}/classifiers/{router['classifier']}.safetensors")
            systems[name] = routed(lead, late, to_lead(classified.probability, router["cutoff"]))
    return systems


def _predictions(documents: list[Document], outputs: Outputs) -> list[SummaryRecord]:
    records, routes = [], outputs.arrays.get("to_lead")
    for row, (document, picks) in enumerate(zip(documents, outputs.arrays["picks"].tolist(), strict=True)):
        indices = [index for index in picks if index >= 0]
        route = None
        if routes is not None:
            route = "lead" if routes[row] else "late"
        records.append(
            Summary(indices, [document.sentences[i] for i in indices], document.id, route).record()
        )
    return records


def _reference(document: Document) -> dict[str, object]:
    if document.alternatives:
        return {"id": document.id, "references": [document.reference, *document.alternatives]}
    return {"id": document.id, "summary": document.reference}


def _lines(records: Sequence[Mapping[str, object]]) -> bytes:
    return b"".join(orjson.dumps(record) + b"\n" for record in records)
