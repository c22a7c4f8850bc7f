"""The one training loop: for every model, in one process or under DistributedDataParallel."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from trainables.base import Trainable
from trainables.corpus.store import Split
from trainables.errors import RunError
from trainables.saved import save_trainable
from trainables.training.batches import Batches, Loader
from trainables.training.checkpoints import (
    Checkpoint,
    History,
    RoundProgress,
    TrialWriter,
    generator_states,
    is_finished,
    own_progress,
    restore_checkpoint,
    set_generators,
    snapshot,
)
from trainables.training.config import Training
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs
from trainables.training.prediction import predict
from trainables.training.schedule import Schedule, TimeLimit
from trainables.training.workers import Workers, without_exchange


@dataclass(kw_only=True)
class Trainer:
    """Trains in *rounds*. Each ends with a validation, a checkpoint and, if it is the best, a saved model.

    `folder` gets `checkpoints/`, and `rounds/<round>/` with `model/` and the validation outputs.
    """

    model: Trainable
    name: str  # in the registry
    config: Training
    batches: Batches
    validation: Split
    objective: Callable[[Outputs], dict[str, float]]  # its "score" is maximised
    folder: Path
    workers: Workers = field(default_factory=Workers)
    plugins: dict[str, str] = field(default_factory=dict)
    keep_first: bool = False  # keep the first round's model too
    time_limit: TimeLimit | None = None
    publish: Callable[[], None] = lambda: None  # called on rank 0, in any thread, once `folder` has changed

    def __post_init__(self) -> None:
        self.model.to(self.workers.device)
        self.optimizer = self.config.optimizer(self.model)
        self.micro_batch = self.config.micro_batch or self.config.batch_size
        on_gpu = self.workers.device.type == "cuda"
        self.loader = Loader(self.batches, self.model.encoder, self.workers, prefetch=on_gpu)
        ends, provisional = self.config.round_ends(len(self.batches.train)), self.model.provisional_epochs
        earliest = provisional * self.batches.steps_per_epoch + 1
        if ends[-1] < earliest:
            raise RunError(
                f"This model needs more than {provisional} epochs: raise epochs, or lower pca_after."
            )
        self.schedule = Schedule([end for end in ends if end >= earliest], earliest, self.time_limit)

    def rounds(self) -> Iterator[History]:
        """The history so far, after each round is published. A resumed run first repeats the last one."""
        self._writer = TrialWriter(self.folder, self.publish, self.keep_first)
        checkpoint = restore_checkpoint(self._writer.checkpoints, self.model, self.optimizer)
        self.replicated = self.workers.wrap(self.model)
        if checkpoint.history:
            yield checkpoint.history
        while not is_finished(checkpoint.history):
            try:
                checkpoint = self._round(checkpoint)
            except Exception as error:
                self._writer.wait()  # or else files could arrive after the failed trial was tidied away
                if isinstance(error, torch.OutOfMemoryError):
                    raise RunError(_out_of_memory(self.micro_batch)) from error
                raise
            finally:
                self._writer.wait(seconds=10)  # on Ctrl-C too, but not for as long as an outage may last
            yield checkpoint.history

    def step(self, step: int) -> Tensor:
        """One update, on the mean loss of the global batch. Returns that loss and the gradient's norm."""
        epoch, offset = self.batches.epoch_and_offset(step)
        if offset == 0:
            self.model.begin_epoch(epoch, self.batches.train)
            self.model.train()
        loss = self._gradients(step)
        norm = torch.nn.utils.clip_grad_norm_(
            self.model.parameters(), self.config.gradient_norm, foreach=True
        )
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * self.config.rate_factor(step, self.schedule.total)
        # As under GradScaler, the device itself skips a bad update, so no NaN reaches the weights.
        self.optimizer.found_inf = (~norm.isfinite()).float()  # type: ignore[attr-defined]
        self.optimizer.step()
        return torch.stack([loss, norm.double()])

    def _round(self, last: Checkpoint) -> Checkpoint:
        progress = self._train(last)
        trained = time.perf_counter()
        with torch.no_grad():
            self.model.eval().calibrate(self.validation)
        if self.workers.rank == 0:
            self._writer.begin_checkpoint(snapshot(self.model, self.optimizer), len(last.history) + 1)
        calibrated = time.perf_counter()
        outputs = predict(self.model, self.validation, self.workers, max(2 * self.micro_batch, 8))
        predicted = time.perf_counter()
        with torch.no_grad():
            metrics = self.objective(outputs) | self.model.diagnostics(self.validation)
        loss = float(np.mean(self.workers.gather(np.mean(progress.losses))))
        metrics |= {"loss": loss, "step": progress.step, "steps": max(self.schedule.total, progress.step)}
        if metrics["steps"] < self.schedule.planned[-1]:
            metrics["planned_steps"] = self.schedule.planned[-1]
        metrics |= {"train_seconds": progress.seconds, "predict_seconds": predicted - calibrated}
        metrics["seconds"] = progress.seconds + time.perf_counter() - trained
        checkpoint = Checkpoint([*last.history, metrics], dict(self.model.decoding))
        if self.workers.rank == 0:
            self._writer.end_round(checkpoint, lambda folder: self._save_model(folder, outputs))
        return checkpoint

    def _train(self, last: Checkpoint) -> RoundProgress:
        """The steps of one round. Rank 0's clock decides on checkpoints, and on shortening the schedule."""
        progress = RoundProgress(step=last.step, micro_batch=self.micro_batch)
        if last.workers:
            progress = own_progress(last.workers, self.workers)
        began, self.micro_batch = time.perf_counter() - progress.seconds, progress.micro_batch
        set_generators(progress, self.batches.seed, self.workers)
        self.model.train()
        while progress.step < (end := self.schedule.end_after(last.history)):
            steps = range(progress.step, min(progress.step + self.schedule.steps_to_next_read(), end))
            progress.losses += self._losses(steps)
            seconds = time.perf_counter() - began
            self.schedule.record(len(steps), seconds - progress.seconds)
            progress.step, progress.seconds = steps.stop, seconds
            if self.time_limit:
                self.schedule.replan(progress.step, last.history)
                self.schedule.agree(self.workers)
            if progress.step < end and self.workers.gather(self._writer.is_due())[0]:
                self._save_within_round(last, progress)
        return progress

    def _losses(self, steps: range) -> list[float]:
        readings = torch.stack([self.step(step) for step in steps]).tolist()
        for step, (_, norm) in zip(steps, readings, strict=True):
            if not math.isfinite(norm):  # the same on every worker, so all of them stop
                raise RunError(f"The gradient is {norm} at step {step}. Lower lr from {self.config.lr:g}.")
        return [loss for loss, _ in readings]

    def _gradients(self, step: int) -> Tensor:
        while True:
            self.optimizer.zero_grad()
            try:
                return self._accumulate(step)
            except torch.OutOfMemoryError:
                if self.micro_batch == 1 or self.workers.count > 1:  # the others would wait for ever
                    raise
                self.micro_batch //= 2

    def _accumulate(self, step: int) -> Tensor:
        parts, weight = self.loader.get(step, self.micro_batch)
        total = torch.zeros((), dtype=torch.float64, device=self.workers.device)
        for part in parts:
            with contextlib.nullcontext() if part is parts[-1] else without_exchange(self.replicated):
                loss = self.replicated(part).sum() * weight
                loss.backward()
            total += loss.detach()
        return total

    def _save_within_round(self, last: Checkpoint, progress: RoundProgress) -> None:
        own = replace(
            progress,
            micro_batch=self.micro_batch,
            losses=list(progress.losses),
            generators=generator_states(self.workers.device),
        )
        everyone = [RoundProgress(**fields) for fields in self.workers.gather(asdict(own))]
        checkpoint = Checkpoint(last.history, dict(self.model.decoding), everyone)
        if self.workers.rank == 0:
            self._writer.save_within_round(snapshot(self.model, self.optimizer), checkpoint)

    def _save_model(self, folder: Path, outputs: Outputs) -> None:
        save_trainable(self.model, self.name, folder / "model", self.plugins)
        (folder / VALIDATION_OUTPUTS).write_bytes(outputs.to_bytes())


def _out_of_memory(micro_batch: int) -> str:
    smaller = "window" if micro_batch == 1 else "micro_batch or window"
    advice = f"Lower {smaller}, set gradient_checkpointing, or give the trial a whole GPU."
    return f"Out of memory at micro_batch {micro_batch}. {advice}"
