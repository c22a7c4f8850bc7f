"""`report`: the figures of `results.json`, and the page."""

from pathlib import Path

from orchestrator.analysis.outputs import StudyOutputs
from orchestrator.analysis.results import build_results
from orchestrator.stages.base import DriverStage, Result
from orchestrator.stages.context import StudyContext


class WriteReport(DriverStage):
    def inputs(self, context: StudyContext) -> object:
        stages = {name: context.done[name].stored() for name in self.needs}
        return stages, context.study.name, context.study.scale, context.study.analyses.model_dump()

    def run(self, context: StudyContext, folder: Path) -> Result:
        from orchestrator.report import write_report

        outputs = StudyOutputs(context)
        results = build_results(outputs)
        write_report(outputs, results, folder)
        return results
