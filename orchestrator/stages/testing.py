"""`test`: the only stage that scores the test split, with what `assemble` has chosen."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import orjson

from orchestrator.stages.assemble import assemble_result
from orchestrator.stages.base import Result
from orchestrator.stages.baselines import LEXRANK, Baselines
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Cost, CostModel, Projection
from orchestrator.stages.ensemble import candidate_seconds, most_gpu_system
from orchestrator.stages.inference import InferenceStage, Request
from orchestrator.stages.routing import classifiers, routed, sweep_result
from orchestrator.storage.study_folder import REFERENCES, TEACHER, Export
from trainables.classifiers.routing import to_lead
from trainables.corpus.document import Document
from trainables.corpus.split import Split
from trainables.inference.summary import Summary, SummaryRecord
from trainables.model_folder import ENSEMBLE
from trainables.training.outputs import Outputs


class ScoreTest(InferenceStage):
    """Writes `systems/<system>/<seed>.safetensors`, `classifiers/`, `predictions/` and `references.jsonl`."""

    name = "test"
    after_training = True

    def inputs(self, context: StudyContext) -> object:
        return super().inputs(context), assemble_result(context), context.study.seed

    def cost(self, costs: CostModel) -> Cost:
        study, documents = costs.study, costs.sizes.test
        each = [costs.inference(name, documents * study.seeds) for name in study.trained()]
        seconds = sum(cost.seconds for cost in each) + documents * sum(candidate_seconds(costs))
        return Cost(seconds + costs.baseline_seconds(documents), max(cost.gpus for cost in each))

    def reserved_seconds(self, costs: CostModel, projection: Projection) -> float:
        """Its jobs share the workers, but the slowest system takes its time however many there are."""
        study, documents = costs.study, costs.sizes.test
        each = [sum(candidate_seconds(costs, projection))]
        each += [projection.predict_seconds[name] * study.seeds for name in study.trained()]
        seconds = documents * max(*each, sum(each) / projection.slots)
        return seconds + projection.slowdown * costs.baseline_seconds(documents)

    def exports(self, context: StudyContext) -> dict[str, Export]:
        manifest = context.done[self.name]
        references = f"test-{REFERENCES}" if context.storage.exists(TEACHER) else REFERENCES
        return {"predictions": Export(manifest, "predictions"), references: Export(manifest, REFERENCES)}

    def requests(self, context: StudyContext) -> dict[str, Request]:
        study, test, requests = context.study, context.data("test"), {}
        if study.ensemble:  # it takes the longest, so it goes first
            model = context.done["ensemble"].stored("model")
            requests[f"systems/{ENSEMBLE}/0"] = Request(most_gpu_system(study), model, test)
        for name in study.summarizers():
            for seed, kept in enumerate(context.models(name)):
                requests[f"systems/{name}/{seed}"] = Request(name, kept.model, test)
        if context.refitted:
            label = f"systems/{context.refitted}/0"
            requests[label] = replace(requests[label], model=context.done["refit"].stored("model"))
        for label, kept in classifiers(context).items():
            requests[f"classifiers/{label}"] = Request(kept.system, kept.model, test)
        return requests

    def conclude(self, context: StudyContext, folder: str) -> Result:
        test, storage = context.split("test"), context.storage
        for name, outputs in _derived(context, test, folder).items():
            storage.write(f"{folder}/systems/{name}/0.safetensors", outputs.to_bytes())
        documents = list(test.documents())
        for name in assemble_result(context)["seeds"]:
            outputs = context.outputs(f"{folder}/systems/{name}/0.safetensors")
            storage.write(f"{folder}/predictions/{name}.jsonl", _lines(_predictions(documents, outputs)))
        references = [_reference(document) for document in documents]
        storage.write(f"{folder}/{REFERENCES}", _lines(references))
        return {}


def _derived(context: StudyContext, test: Split, folder: str) -> dict[str, Outputs]:
    """The systems that need no model, or only the outputs of others."""
    baselines, assembled = Baselines.of(context), assemble_result(context)
    systems = baselines.outputs(test, assembled.get("lead_k")) | {"oracle": baselines.oracle(test)}
    if LEXRANK in assembled["seeds"] and LEXRANK not in context.study.systems:
        systems[LEXRANK] = baselines.lexrank(test)
    if context.study.assembly:
        lead, late = baselines.routed_lead(test), context.outputs(f"{folder}/systems/late/0.safetensors")
        systems["oracle_classifier"] = routed(
            lead, late, test.proportion >= sweep_result(context)["threshold"]
        )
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
