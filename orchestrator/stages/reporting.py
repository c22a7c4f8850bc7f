"""`report`: the figures of `results.json`, and the page."""

from pathlib import Path

from orchestrator.evidence import Evidence
from orchestrator.findings import findings
from orchestrator.stages.base import DriverStage, Result
from orchestrator.workspace import Workspace


class WriteReport(DriverStage):
    def inputs(self, workspace: Workspace) -> object:
        stages = {name: workspace.done[name].stored() for name in self.needs}
        return stages, workspace.study.name, workspace.study.scale, workspace.study.analyses.model_dump()

    def run(self, workspace: Workspace, folder: Path) -> Result:
        from orchestrator.report import write_report

        evidence = Evidence(workspace)
        results = findings(evidence)
        write_report(evidence, results, folder)
        return results
