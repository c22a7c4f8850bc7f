"""What `status` prints."""

from orchestrator.cli.tables import console_for, new_table, number
from orchestrator.tracking.status import Status
from orchestrator.tracking.wording import duration, time_left, waiting_sentence


def print_status(status: Status) -> None:
    waiting = status.get("waiting")
    left = time_left(status["seconds_left"], waiting is not None) if status["state"] == "running" else ""
    table = new_table(
        f"{status['study']}: {status['state']}{left}", "stage", "state", "trials", "failed", "best", "time"
    )
    for name, stage in status["stages"].items():
        trials = f"{stage['trials']}/{max(stage['planned'], stage['trials'])}" if stage["planned"] else ""
        time = duration(stage["seconds"]) if stage["state"] != "waiting" else ""
        table.add_row(name, stage["state"], trials, str(stage["failed"] or ""), number(stage["best"]), time)
    console = console_for(table)
    console.print(table)
    if waiting:
        sentence = waiting_sentence(waiting["what"], waiting["seconds"], waiting["limit_seconds"])
        console.print(sentence, soft_wrap=True)
    if status["error"]:
        console.print(status["error"], soft_wrap=True)
