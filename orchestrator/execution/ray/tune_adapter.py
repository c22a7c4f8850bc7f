"""What Tune's searcher, callback and stopper share: the scheduler's jobs, by Tune's trial id."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator.execution.ray.configs import RELEASE, Config, config_of
from orchestrator.execution.ray.mailbox import Mailbox
from orchestrator.execution.ray.room import Room, SharedRoom
from orchestrator.execution.scheduler import StageScheduler
from orchestrator.jobs.base import Job, JobResult

RESTARTS = 2  # of a trial whose process dies or meets a fault; each goes on from its checkpoint
_IDLE_SECONDS = 15  # that an actor may hold a shared cluster's room with nothing to do
_NAP_SECONDS = 0.1

log = logging.getLogger("leadsum")


@dataclass
class _Attempt:
    """A job as one Tune trial."""

    job: Job
    losses: int = 0  # nodes lost before it began
    false_starts: int = 0  # earlier Tune trials of this job, whose actor never ran
    faults: list[JobResult] = field(default_factory=list)


class TuneAdapter:
    def __init__(self, scheduler: StageScheduler, room: Room, post: Any) -> None:
        self._scheduler, self._room, self._post = scheduler, room, post
        self.error: Exception | None = None
        self._attempts: dict[str, _Attempt] = {}
        self._again: list[_Attempt] = []
        self._trials: set[str] = set()  # that Tune has, ours or not
        self._idle_since: float | None = None

    @property
    def is_finished(self) -> bool:
        return self.error is not None or not self._scheduler.needs_workers

    def start(self, trial_id: str) -> Config | None:
        """The next trial, if any. With none running this waits, since Tune would sleep for longer."""
        config = self._next_config(trial_id)
        while config is None and not self._trials and not self.is_finished:
            time.sleep(_NAP_SECONDS)
            config = self._next_config(trial_id)
        if config is not None:
            self._trials.add(trial_id)
            self._idle_since = None
        return config

    def observe(self, trial_id: str) -> None:
        mailbox = Mailbox(self._post, trial_id)
        if not self._scheduler.observe(self._attempts[trial_id].job, mailbox.get("result").history):
            mailbox.put("stop", True)

    def end(self, trial_id: str) -> None:
        if trial_id in self._attempts:
            if self._attempts[trial_id].job.resources.workers == 1:  # else its actor holds no room
                self._idle_since = time.monotonic()
            self._end(trial_id, Mailbox(self._post, trial_id).get("result"))
        self._trials.discard(trial_id)

    def restart(self, trial_id: str) -> None:
        """Tune is about to run the trial again, in a fresh process."""
        if fault := self._fault_of(trial_id):
            job = self._attempts[trial_id].job
            log.warning("%s/%d runs again in a fresh process, after: %s", job.stage, job.number, fault.error)

    def give_up(self, trial_id: str, failures: int, trace: str) -> None:
        self._trials.discard(trial_id)
        if trial_id not in self._attempts:
            return
        self._fault_of(trial_id)
        attempt = self._attempts[trial_id]
        if attempt.faults:
            fault = attempt.faults[-1]
            result = replace(fault, error=f"The machine failed in {failures} processes. {fault.error}")
        elif failures > RESTARTS:
            error = (
                f"Its process died {failures} times, perhaps for lack of memory; `leadsum -v run` says more."
            )
            result = JobResult(error=error, trace=trace)
        elif attempt.false_starts < RESTARTS:  # Tune gives up at once if the actor that it reuses has died
            Mailbox(self._post, trial_id).clear()
            self._again.append(replace(self._attempts.pop(trial_id), false_starts=attempt.false_starts + 1))
            return
        else:
            reason = trace.strip().rpartition("\n")[2].rstrip(".")
            result = JobResult(error=f"A worker could not start: {reason}.", trace=trace, halts=True)
        self._end(trial_id, result)

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Tune would wrap an error in its own, or take it for the trial's."""
        try:
            yield
        except Exception as error:
            self.error = self.error or error

    def __reduce__(self) -> Any:
        return type(None), ()  # a study resumes from its ledgers, not from Tune's snapshots

    def _next_config(self, trial_id: str) -> Config | None:
        scheduler, running = self._scheduler, self._scheduler.running.values()
        scheduler.advance_in_background()
        if self._again:
            return self._post_job(trial_id, self._again.pop())
        if job := scheduler.next_job(lambda wanted: self._room.grant(wanted, running)):
            return self._post_job(trial_id, _Attempt(job))
        self._room.watch(scheduler.ready(), running, scheduler.progress)
        is_idle = self._idle_since is not None and time.monotonic() - self._idle_since > _IDLE_SECONDS
        return RELEASE if is_idle and isinstance(self._room, SharedRoom) else None

    def _post_job(self, trial_id: str, attempt: _Attempt) -> Config:
        self._attempts[trial_id] = replace(attempt, losses=self._room.capacity.losses, faults=[])
        Mailbox(self._post, trial_id).put("job", attempt.job)
        return config_of(attempt.job)

    def _fault_of(self, trial_id: str) -> JobResult | None:
        """The fault of the machine that ended the trial's last process, if that is what did."""
        result = Mailbox(self._post, trial_id).take("result", 0)
        if result is None or not result.machine_fault:
            return None
        self._attempts[trial_id].faults.append(result)
        return result

    def _end(self, trial_id: str, result: JobResult) -> None:
        """A job that failed while the cluster was losing nodes is not to blame, and runs again."""
        attempt, capacity = self._attempts.pop(trial_id), self._room.capacity
        Mailbox(self._post, trial_id).clear()
        if self.error:
            return
        if result.error:
            capacity.recount()
        if result.error and capacity.losses > attempt.losses:
            self._again.append(attempt)
            return
        if result.history:  # Tune shows its searcher no trial's last result
            self._scheduler.observe(attempt.job, result.history)
        self._scheduler.end(attempt.job, result)
