"""`report`: the figures of `results.json`, and the page."""

from pathlib import Path

from orchestrator.report.outputs import StudyOutputs, read_decisions
from orchestrator.report.results import build_results
from orchestrator.stages.base import DriverStage
from orchestrator.stages.context import StudyContext
from orchestrator.stages.costs import Cost, CostModel, Projection
from orchestrator.stages.jobs import artifact_key
from orchestrator.storage.results import Results
from orchestrator.storage.study_folder import Export

_END_SECONDS = 7  # after it, to stop Ray, and to give MLflow the report and the model


class WriteReport(DriverStage):
    name = "report"
    version = 4
    after_training = True
    runs_last = True

    def inputs(self, context: StudyContext) -> object:
        stages = {name: artifact_key(context.done[name].stored()) for name in self.needs}
        study = context.study
        inputs: list[object] = [stages, study.name, study.scale, study.analyses.model_dump()]
        if decisions := read_decisions(context.storage):
            inputs.append(decisions)
        return inputs

    def cost(self, costs: CostModel) -> Cost:
        """The figures, and `rouge-score`, whose ROUGE-L is quadratic in the summary's length."""
        systems = 4 + len(costs.study.trained())
        return Cost(3 + systems * (0.8 + 1e-5 * costs.sizes.reference_words**2))

    def reserved_seconds(self, costs: CostModel, projection: Projection) -> float:
        return projection.slowdown * (self.cost(costs).seconds + _END_SECONDS)

    def exports(self, context: StudyContext) -> dict[str, Export]:
        manifest = context.done[self.name]
        return {
            name: Export(manifest, name) for name in sorted({file.split("/")[0] for file in manifest.files})
        }

    def run(self, context: StudyContext, folder: Path) -> Results:
        from orchestrator.report.page import write_report  # Matplotlib, which planning does not need

        outputs = StudyOutputs(context)
        results = build_results(outputs)
        write_report(outputs, results, folder)
        return results
