"""How far a worker has got within a round, and the state of its random numbers."""

from dataclasses import dataclass, field

import numpy as np
import torch

from trainables.training.workers import Workers


@dataclass(kw_only=True)
class RoundProgress:
    step: int  # the next one
    micro_batch: int
    losses: list[float] = field(default_factory=list)  # of the round's steps so far
    seconds: float = 0.0
    generators: dict[str, str] = field(default_factory=dict)  # torch's states in hex, by type of device


def own_progress(stored: list[RoundProgress], workers: Workers) -> RoundProgress:
    """Another number of workers cannot go on with the same dropout, but does keep the round's mean loss."""
    if len(stored) == workers.count:
        return stored[workers.rank]
    first, losses = stored[0], np.mean([progress.losses for progress in stored], axis=0).tolist()
    return RoundProgress(step=first.step, micro_batch=first.micro_batch, losses=losses, seconds=first.seconds)


def generator_states(device: torch.device) -> dict[str, str]:
    states = {"cpu": torch.get_rng_state()}
    if device.type == "cuda":
        states["cuda"] = torch.cuda.get_rng_state(device)
    return {kind: state.numpy().tobytes().hex() for kind, state in states.items()}


def set_generators(progress: RoundProgress, seed: int, workers: Workers) -> None:
    """To their stored states. Without those, as at the start of a round, they follow from the step."""
    torch.manual_seed(np.random.SeedSequence([seed, progress.step, workers.rank]).generate_state(1)[0])
    for kind, text in progress.generators.items():
        state = torch.frombuffer(bytearray.fromhex(text), dtype=torch.uint8)
        if kind == "cpu":
            torch.set_rng_state(state)
        elif workers.device.type == "cuda":
            torch.cuda.set_rng_state(state, workers.device)
