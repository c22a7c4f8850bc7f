"""The training loop of every model, in one process or under DistributedDataParallel.

`Trainer.rounds` is the outer loop, `Trainer._train` the steps of one round, and `Trainer.step` one update.
"""

import contextlib
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from trainables.base import Trainable
from trainables.corpus.split import Split
from trainables.errors import RunError
from trainables.saved import save_trainable
from trainables.training.batches import Batches, Loader
from trainables.training.checkpoints import (
    Checkpoint,
    History,
    RoundProgress,
    TrialWriter,
    generator_states,
    own_progress,
    restore_checkpoint,
    set_generators,
    snapshot,
)
from trainables.training.config import Training
from trainables.training.outputs import VALIDATION_OUTPUTS, Outputs
from trainables.training.prediction import predict
from trainables.training.schedule import Schedule, TimeLimit
from trainables.training.workers import Workers


@dataclass(kw_only=True)
class Trainer:
    """Trains in *rounds*. Each ends with a validation, a checkpoint and, if it is the best, a saved model.

    Attributes:
        model: What is trained, in place.
        name: The model's name in the registry.
        config: The optimiser, the learning rate and the number of steps.
        batches: The documents of each step.
        validation: The documents that are predicted after each round.
        objective: Gives the metrics of those predictions. Its "score" is maximised.
        folder: Gets `checkpoints/`, and `rounds/<round>/` with `model/` and the validation outputs.
        workers: Each of them runs a trainer of its own. Rank 0 writes the files.
        add_metric: Adds a plug-in's metric to the predictions, where `objective` goes by that.
        plugins: The source of the plug-ins that a saved model carries, by file name.
        keep_first: Whether to keep the first round's model too.
        calibrates: Whether the model fits its decoding settings to the validation documents.
        time_limit: Shortens the schedule if training would end too late.
        publish: Called on rank 0, in any thread, once `folder` has changed.
    """

    model: Trainable
    name: str
    config: Training
    batches: Batches
    validation: Split
    objective: Callable[[Outputs], dict[str, float]]
    folder: Path
    workers: Workers = field(default_factory=Workers)
    add_metric: Callable[[Outputs], Outputs] = lambda outputs: outputs
    plugins: dict[str, str] = field(default_factory=dict)
    keep_first: bool = False
    calibrates: bool = True
    time_limit: TimeLimit | None = None
    publish: Callable[[], None] = lambda: None

    def __post_init__(self) -> None:
        self.replicated: nn.Module = self.model.to(self.workers.device)  # `rounds` wraps it for the workers
        self.optimizer = self.config.build_optimizer(self.model)
        self.micro_batch = self.config.micro_batch or self.config.batch_size
        on_gpu = self.workers.device.type == "cuda"
        self.loader = Loader(self.batches, self.model, self.workers, prefetch=on_gpu)
        ends, provisional = self.config.round_ends(len(self.batches.train)), self.model.provisional_epochs
        earliest = provisional * self.batches.steps_per_epoch + 1
        if ends[-1] < earliest:
            raise RunError(
                f"This model needs more than {provisional} epochs: raise epochs, or lower pca_after."
            )
        self.schedule = Schedule([end for end in ends if end >= earliest], earliest, self.time_limit)

    def rounds(self) -> Iterator[History]:
        """Train, and yield the history so far after each round has been published.

        It resumes from the latest checkpoint in `folder`, whose history it yields first.
        """
        self._writer = TrialWriter(self.folder, self.publish, self.keep_first)
        checkpoint = restore_checkpoint(self._writer.checkpoints, self.model, self.optimizer)
        self.replicated = self.workers.wrap(self.model)
        if checkpoint.history:
            yield checkpoint.history
        while not checkpoint.is_final:
            try:
                progress = self._train(checkpoint)
                checkpoint = self._validate(checkpoint, progress)
            except Exception as error:
                self._writer.wait()  # or else files could arrive after the failed trial was tidied away
                if isinstance(error, torch.OutOfMemoryError):
                    raise RunError(_out_of_memory(self.micro_batch)) from error
                raise
            finally:
                self._writer.wait(seconds=10)  # on Ctrl-C too, but not for as long as an outage may last
            yield checkpoint.history

    def _train(self, last: Checkpoint) -> RoundProgress:
        """The steps of one round. Rank 0's clock decides on checkpoints, and on shortening the schedule."""
        progress = RoundProgress(step=last.step, micro_batch=self.micro_batch)
        if last.workers:
            progress = own_progress(last.workers, self.workers)
        began, self.micro_batch = time.perf_counter() - progress.seconds, progress.micro_batch
        set_generators(progress, self.batches.seed, self.workers)
        self.model.train()
        lr = self.config.lr
        while progress.step < (end := self.schedule.end_after(last.history)):
            steps = range(progress.step, min(progress.step + self.schedule.steps_to_next_read(), end))
            readings = torch.stack([self.step(step) for step in steps]).tolist()  # one wait for the GPU
            for step, (loss, norm) in zip(steps, readings, strict=True):
                if not math.isfinite(norm):  # the same on every worker, so all of them stop
                    raise RunError(f"The gradient is {norm} at step {step}. Lower lr from {lr:g}.")
                progress.losses.append(loss)
            seconds = time.perf_counter() - began
            self.schedule.record(len(steps), seconds - progress.seconds)
            progress.step, progress.seconds = steps.stop, seconds
            if self.time_limit:
                self.schedule.replan(progress.step, last.history)
                self.schedule.synchronize(self.workers)
            if progress.step < end and self.workers.gather(self._writer.is_due())[0]:
                self._save_within_round(last, progress)
        return progress

    def step(self, step: int) -> Tensor:
        """One update, on the mean loss of the global batch. Returns that loss and the gradient's norm."""
        epoch, offset = self.batches.epoch_and_offset(step)
        if offset == 0:
            self.model.begin_epoch(epoch, self.batches.train)
            self.model.train()
        while True:
            self.optimizer.zero_grad()
            try:
                loss = self._backward(step)
                break
            except torch.OutOfMemoryError:
                if self.micro_batch == 1 or self.workers.count > 1:  # the others would wait for ever
                    raise
                self.micro_batch //= 2
        groups = self.optimizer.param_groups
        gradients = [p.grad for group in groups for p in group["params"] if p.grad is not None]
        norm = nn.utils.get_total_norm(gradients, foreach=True)
        for group in groups:
            group["lr"] = group["peak_lr"] * self.config.rate_factor(step, self.schedule.total)
        # As under GradScaler, the update itself scales the gradients, which clips them. And the device skips
        # a bad update, so no NaN reaches the weights.
        self.optimizer.grad_scale = (norm / self.config.gradient_norm).clamp(min=1)  # type: ignore[attr-defined]
        self.optimizer.found_inf = (~norm.isfinite()).float()  # type: ignore[attr-defined]
        self.optimizer.step()
        return torch.stack([loss, norm.double()])

    def _backward(self, step: int) -> Tensor:
        """Accumulate the gradients of this worker's micro-batches, and return their loss."""
        parts, weight = self.loader.get(step, self.micro_batch)
        model, total = self.replicated, torch.zeros((), dtype=torch.float64, device=self.workers.device)
        for part in parts:
            defers = isinstance(model, DistributedDataParallel) and part is not parts[-1]
            with model.no_sync() if defers else contextlib.nullcontext():  # type: ignore[operator]
                loss = model(part).sum() * weight
                loss.backward()
            total += loss.detach()
        return total

    def _validate(self, last: Checkpoint, progress: RoundProgress) -> Checkpoint:
        """End a round: calibrate, predict and score, while its checkpoint is written in the background."""
        trained = time.perf_counter()
        if self.calibrates:
            with torch.no_grad():
                self.model.eval().calibrate(self.validation)
        if self.workers.rank == 0:
            self._writer.begin_checkpoint(snapshot(self.model, self.optimizer), len(last.history) + 1)
        calibrated = time.perf_counter()
        outputs = predict(self.model, self.validation, self.workers, max(2 * self.micro_batch, 8))
        predicted = time.perf_counter()
        with torch.no_grad():
            outputs = self.add_metric(outputs)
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
