"""One run of a study, from its lock to its results."""

import logging
from typing import Any

from orchestrator.agenda import Agenda
from orchestrator.blueprint import Blueprint
from orchestrator.estimates import Sizes, estimate
from orchestrator.exporting import export
from orchestrator.jobs.site import Site
from orchestrator.progress.board import Board, StageState
from orchestrator.progress.display import display
from orchestrator.progress.journal import Journal
from orchestrator.progress.status import keeping_status
from orchestrator.references import copy_files
from orchestrator.runners import Node, Runner
from orchestrator.sources import warn_of_skipped
from orchestrator.storage import Storage
from orchestrator.tracking import Tracker
from orchestrator.workspace import Workspace

log = logging.getLogger("leadsum")


class Driver:
    def __init__(
        self,
        blueprint: Blueprint,
        storage: Storage,
        description: dict[str, Any],
        revisions: dict[str, str],
        runner: Runner,
    ) -> None:
        self._blueprint, self._description, self._runner = blueprint, description, runner
        copies = copy_files(storage, revisions)
        site = Site(storage=storage, plugins=blueprint.plugins, revisions=revisions, copies=copies)
        site.load_plugins()
        self._workspace = Workspace(study=blueprint.study, site=site, mapper=runner.mapper)
        states = {s.name: StageState(name=s.name, planned=getattr(s, "count", 0)) for s in blueprint.stages}
        self._board = Board(states, parallelism=Node.local().cpus, listeners=[self])

    def drive(self, tracking_uri: str | None) -> dict[str, Any]:
        study, storage, board = self._workspace.study, self._workspace.storage, self._board
        title = f"{study.name}, on synthetic data" if self._blueprint.source is None else study.name
        log.info("Study %s, in %s", title, storage.location)
        experiment = study.tracking.experiment or study.name
        tracker = Tracker(storage, study_id=self._description["id"], experiment=experiment, uri=tracking_uri)
        with keeping_status(storage, board), display(board, title), tracker:
            board.listeners.append(journal := Journal(tracker, self._workspace))
            try:
                results = self._run_stages()
            except BaseException as error:
                journal.close("FAILED" if isinstance(error, Exception) else "KILLED")
                raise
            journal.close("FINISHED", results if "systems" in results else None)
        return results

    def _run_stages(self) -> dict[str, Any]:
        workspace = self._workspace
        agenda = Agenda(self._blueprint.stages, workspace, self._board)
        agenda.advance()
        if agenda.needs_workers:
            self._runner.execute(agenda)
        self._runner.close()
        agenda.advance(closing=True)
        stages = {"stages": {name: stage.record() for name, stage in self._board.stages.items()}}
        if "report" not in workspace.done:
            return {"study": workspace.study.name} | stages
        results = workspace.result("report") | stages
        export(workspace, self._description, results)
        return results

    def stage_changed(self, stage: StageState) -> None:
        """Once the corpus is known, so is the size of the work."""
        if stage.name != "prepare" or stage.done is None:
            return
        prepared, study = stage.done.result, self._workspace.study
        sizes = Sizes(**prepared["documents"], sentences=prepared["mean_sentences"])
        for planned in self._blueprint.stages[1:]:
            self._board.stages[planned.name].estimate = estimate(
                planned, study, self._blueprint.spaces, sizes
            ).seconds
        warn_of_skipped(prepared["skipped"])
        carved = f" (seeded splits for {', '.join(prepared['carved'])})" if prepared["carved"] else ""
        log.info(
            "Documents: %s%s",
            ", ".join(f"{n:,} {split}" for split, n in prepared["documents"].items()),
            carved,
        )

    def trial_changed(self, stage: StageState, trial: object) -> None:
        pass
