"""`report`: the figures of `results.json`, and the page."""

from pathlib import Path

from orchestrator.report.outputs import StudyOutputs, read_decisions
from orchestrator.report.results import build_results
from orchestrator.stages.base import DriverStage
from orchestrator.stages.context import Kind, StudyContext
from orchestrator.stages.keys import artifact_key
from orchestrator.storage.results import Results


class WriteReport(DriverStage):
    kind = Kind.REPORT
    version = 4
    runs_last = True

    def inputs(self, context: StudyContext) -> object:
        stages = {name: artifact_key(context.done[name].stored()) for name in self.needs}
        study = context.study
        inputs: list[object] = [stages, study.name, study.scale, study.analyses.model_dump()]
        if decisions := read_decisions(context.storage):
            inputs.append(decisions)
        return inputs

    def run(self, context: StudyContext, folder: Path) -> Results:
        from orchestrator.report.page import write_report

        outputs = StudyOutputs(context)
        results = build_results(outputs)
        write_report(outputs, results, folder)
        return results
