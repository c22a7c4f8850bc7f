"""Progress on standard error: a live table in a terminal, and plain lines anywhere else."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from orchestrator.search.ledger import Trial
from orchestrator.tracking.progress import Progress, StageState, time_left
from orchestrator.wording import duration, score_text, shown

_QUIET_SECONDS = 60  # before a running trial is mentioned
_FINISHED_ROWS = 8

log = logging.getLogger("leadsum")


class _Lines:
    """A line for each stage and each trial that ends."""

    def __init__(self, progress: Progress, level: int) -> None:
        self._progress, self._level, self._spoke = progress, level, time.time()

    def stage_changed(self, stage: StageState) -> None:
        if stage.done is None:
            self._say(f"{stage.name}: started")
        elif not stage.done.cached:
            self._say(f"{stage.name}: done in {duration(stage.seconds)}")

    def trial_changed(self, stage: StageState, trial: Trial) -> None:
        which = f"{stage.name}: trial {trial.number + 1} of {max(stage.planned, len(stage.trials))}"
        if trial.state == "failed":
            log.warning("%s failed (%s): %s", which, shown(trial.sampled), trial.error)
            return
        if trial.state == "complete":
            verb = "scored"
        elif trial.state == "pruned":
            verb = "was stopped at"
        elif 0 < trial.share_done < 1 and time.time() - self._spoke > _QUIET_SECONDS:
            verb = f"is {trial.share_done:.0%} through, at"
        else:
            return
        settings = f" ({shown(trial.sampled)})" if trial.sampled else ""
        left = duration(self._progress.seconds_left())
        score, best = score_text(trial.score), score_text(stage.best or 0)
        self._say(f"{which} {verb} {score}{settings}; best {best}; {left} left")

    def _say(self, line: str) -> None:
        self._spoke = time.time()
        log.log(self._level, "%s", line)


@contextmanager
def display(progress: Progress, title: str) -> Iterator[None]:
    """Show `progress` for as long as the block runs."""
    is_live = sys.stderr.isatty() and log.isEnabledFor(logging.INFO)
    progress.listeners.append(_Lines(progress, logging.DEBUG if is_live else logging.INFO))
    if not is_live:
        yield
        return
    console = Console(stderr=True, markup=False, highlight=False)
    with Live(
        get_renderable=lambda: _table(progress, title), console=console, refresh_per_second=1, transient=True
    ):
        yield


def _table(progress: Progress, title: str) -> Table:
    stages = list(progress.stages.values())
    done, running = ([stage for stage in stages if stage.state == state] for state in ("done", "running"))
    waiting = progress.waiting
    caption = f"{len(done)} of {len(stages)} stages; {duration(time.time() - progress.began)} so far"
    caption += time_left(progress.seconds_left(), waiting is not None)
    if waiting:
        caption += f"\n{waiting.sentence()}"
    table = Table(title=title, caption=caption, box=None, min_width=72)
    table.add_column("stage")
    table.add_column("")
    for heading in ("trials", "failed", "best", "time"):
        table.add_column(heading, justify="right")
    for stage in [*done[-_FINISHED_ROWS:], *running]:
        record, best = stage.record(), stage.best
        ended = sum(trial.state != "running" for trial in stage.trials)
        table.add_row(
            stage.name,
            ProgressBar(
                1, stage.share_done, width=16, pulse=stage.state == "running" and not stage.share_done
            ),
            f"{ended}/{max(stage.planned, ended)}" if stage.planned else "",
            str(record["failed"] or ""),
            "" if best is None else score_text(best),
            "cached" if record["cached"] else duration(stage.seconds),
            style="dim" if stage.done else None,
        )
    return table
