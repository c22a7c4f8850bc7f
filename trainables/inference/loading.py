"""From a model folder to a `Model`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from trainables.errors import InputError
from trainables.inference.baselines import lead
from trainables.inference.choosers import Chooser, LeadClassifySum, LengthChooser, Random, Trained
from trainables.inference.model import Model
from trainables.model_folder import read_model_description


def load_summarizer(folder: Path) -> Model:
    """Load the model in a local folder. `leadsum.load_model` also finds one by other names.

    Args:
        folder: It holds `model.json`.
    """
    stored = read_model_description(folder)
    kind, sentences, tokenizer = stored["model"], stored["sentences"], stored["tokenizer"]
    choose: Chooser = lead
    respell: Callable[[str], str] = str
    if kind == "random":
        choose = Random(sentences, stored["seed"])
    elif kind != "lead":
        from trainables.inference.brackets import bracket_spelling

        choose = _trained(folder)
        trained = folder / "late" if kind == "lead_classify_sum" else folder
        respell = bracket_spelling(trained / "assets", tokenizer)
    return Model(
        choose,
        int(stored.get("decoding", {}).get("sentences", sentences)),
        stored["max_sentences"],
        tokenizer,
        respell,
        stored.get("words"),
        stored.get("auto_length", False),
    )


def _trained(folder: Path) -> LengthChooser:
    stored = read_model_description(folder)
    if stored["model"] == "lead_classify_sum":
        classifier, late = _load(folder / "classifier"), _trained(folder / "late")
        return LeadClassifySum(classifier, late, stored["cutoff"], stored["sentences"])
    model = _load(folder)
    if not hasattr(model, "pick"):
        raise InputError(f"{folder} holds a classifier. Name the model folder that it lies in.")
    return Trained(model)


def _load(folder: Path) -> Any:
    import torch

    from trainables.saved import load_trainable

    return load_trainable(folder).requires_grad_(False).to("cuda" if torch.cuda.is_available() else "cpu")
