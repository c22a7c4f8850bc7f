"""A clock that only training moves, so that a time limit can be tested without timing anything."""

from trainables.training.trainer import Trainer

READERS = (
    "trainables.training.schedule.time",
    "trainables.training.trainer.time",
    "orchestrator.timing.budget.time",
    "orchestrator.stages.ensemble.time",
    "leadsum.studies.clock",
)


class Clock:
    def __init__(self, monkeypatch, step_seconds, readers=READERS):
        self.now, self.rates = 1000.0, []
        step = Trainer.step

        def timed_step(trainer, number):
            self.now += step_seconds
            self.rates.append(trainer.config.rate_factor(number, trainer.schedule.total))
            return step(trainer, number)

        monkeypatch.setattr(Trainer, "step", timed_step)
        for reader in readers:
            monkeypatch.setattr(reader, self)

    def time(self):
        return self.now

    perf_counter = time
