"""The ensemble as one summariser, and as one model folder with a folder inside for each member."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import nn

from trainables.corpus.example import Example
from trainables.length import Length
from trainables.model_folder import DESCRIPTION, ENSEMBLE, check_files, describe_model, read_model_description
from trainables.saved import load_trainable
from trainables.summarizers.base import Pick, Summarizer
from trainables.summarizers.ensemble.opinions import combine, opinions_of, pooled, shared_decoder
from trainables.summarizers.weighing import Basis, Weighed


class Ensemble(Summarizer):
    """It is never trained, and has no encoder or weights of its own.

    Args:
        members: Summarisers of one study.
        weights: How much each counts.
    """

    basis = Basis("Vote", "A sentence's vote is the members' mean, from their picks and their rankings.")

    def __init__(self, members: Sequence[Summarizer], weights: Sequence[float]) -> None:
        nn.Module.__init__(self)
        self.members: Any = nn.ModuleList(members)
        self.weights, self.context = weights, members[0].context
        self.fills_budget = members[0].fills_budget
        self.decoder = shared_decoder(members, weights)
        self.decoding = asdict(self.decoder)

    def pick(self, examples: Sequence[Example], k: int) -> list[Pick]:
        return self.summarize(examples, Length(k))

    def summarize(self, examples: Sequence[Example], length: Length) -> list[Pick]:
        by_member = [opinions_of(member, examples, length) for member in self.members]
        return [
            combine(example, opinions, self.weights, self.decoder, length, self.fills_budget)
            for example, *opinions in zip(examples, *by_member, strict=True)
        ]

    def weigh(self, examples: Sequence[Example], length: Length) -> list[Weighed]:
        by_member = [opinions_of(member, examples, length) for member in self.members]
        fills, weighed = self.fills_budget, []
        for example, *opinions in zip(examples, *by_member, strict=True):
            forecast, _ = pooled(example, opinions, self.weights)
            if forecast is None:
                pick = combine(example, opinions, self.weights, self.decoder, length, fills)
                weighed.append(Weighed(*pick, self.basis))
            else:
                weighed.append(self.decoder.weigh(example, forecast, length, fills, self.context.tokenizer))
        return weighed


def save_ensemble(members: Sequence[Path], weights: Sequence[float], folder: Path) -> None:
    """Copy these saved models into `folder`, and describe them as one."""
    shutil.rmtree(folder, ignore_errors=True)
    names = [f"member-{place}" for place in range(len(members))]
    for name, member in zip(names, members, strict=True):
        shutil.copytree(member, folder / name)
    first = read_model_description(members[0])
    describe_model(
        folder,
        ENSEMBLE,
        first["sentences"],
        first["max_sentences"],
        first["tokenizer"],
        words=first.get("words"),
        auto_length=first.get("auto_length", False),
        params={},
        members=[{"folder": name, "weight": weight} for name, weight in zip(names, weights, strict=True)],
    )


def load_saved(folder: Path) -> Any:
    """A trained model, or an ensemble of them."""
    stored = read_model_description(folder)
    if "members" not in stored:
        return load_trainable(folder)
    files = stored.get("files", {})  # each member's description vouches for the rest of its files
    check_files(folder, {name: files[name] for name in files if name.endswith(DESCRIPTION)})
    members = [load_trainable(folder / member["folder"]) for member in stored["members"]]
    return Ensemble(members, [member["weight"] for member in stored["members"]]).eval()
