"""The Tune actor: it runs one job after another, a round for each of Tune's steps."""

from collections.abc import Generator
from typing import Any

from ray import tune

from orchestrator.execution.ray.configs import RELEASE, Config, request_of
from orchestrator.execution.ray.mailbox import Mailbox, find_post
from orchestrator.execution.ray.placement import run_here
from orchestrator.jobs.base import Job, JobResult
from trainables.errors import MachineError


class JobActor(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: Config) -> tune.PlacementGroupFactory:
        return request_of(config)

    def setup(self, config: Config) -> None:
        self._post = find_post()
        self.reset_config(config)

    def reset_config(self, new_config: Config) -> bool:
        self._rounds: Generator[JobResult] | None = None
        self._latest = JobResult()
        return True

    def step(self) -> dict[str, Any]:
        """A job is closed before its end is reported, so that it writes nothing once the driver tidies up."""
        if self.config == RELEASE:
            return {"done": True}
        mailbox, is_pruned = Mailbox(self._post, self.trial_id), False
        if self._rounds is None:
            self._rounds = _start(mailbox.get("job"), mailbox)
        else:
            is_pruned = bool(mailbox.get("stop"))
        result = self._latest if is_pruned else next(self._rounds, JobResult())
        is_done = is_pruned or result.is_last
        if is_done:
            result = result.after_closing(self._rounds)
        mailbox.put("result", result)
        if result.machine_fault:
            raise MachineError(result.error)  # Tune ends this process, and starts the trial in another
        self._latest = result
        return _metrics(result) | {"pruned": is_pruned, "done": is_done or bool(result.error)}

    def cleanup(self) -> None:
        if self._rounds:
            self._rounds.close()


def _start(job: Job, mailbox: Mailbox) -> Generator[JobResult]:
    if job.resources.workers == 1:
        return run_here(job)
    from orchestrator.execution.ray.distributed import run_with_train

    return run_with_train(job, mailbox)


def _metrics(result: JobResult) -> dict[str, Any]:
    if result.error:
        return {"error": result.error}
    if not result.history:
        return {}
    best = max(metrics["score"] for metrics in result.history)
    return result.history[-1] | {"best_score": best, "round": len(result.history)}
