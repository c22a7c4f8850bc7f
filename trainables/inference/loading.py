"""From a model folder to a `Model`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from trainables.errors import InputError
from trainables.inference.choosers import (
    Chooser,
    LeadClassifySum,
    LengthChooser,
    OnOneThread,
    Random,
    Trained,
    lead,
)
from trainables.inference.devices import check_device, resolve_device
from trainables.inference.model import Model
from trainables.model_folder import WEIGHTS, check_files, read_model_description

_SMALL = 20_000_000  # bytes of weights: above any `light` model's, and below a four-layer BERT's


def load_summarizer(folder: Path, device: str | None = None) -> Model:
    """Load the model in a local folder. `leadsum.load_model` also finds one by other names.

    Args:
        folder: It holds `model.json`.
        device: "cpu", "cuda" or "cuda:N". By default, the GPU if there is one.

    Raises:
        InputError: If the folder holds no summariser, a file of it is damaged, or the device is absent.
    """
    check_device(device)
    stored = read_model_description(folder)
    kind, sentences, tokenizer = stored["model"], stored["sentences"], stored["tokenizer"]
    choose: Chooser = lead
    respell: Callable[[str], str] = str
    if kind == "random":
        choose = Random(sentences, stored["seed"])
    elif kind != "lead":
        from trainables.inference.brackets import bracket_spelling

        choose = _trained(folder, resolve_device(device))
        if max(path.stat().st_size for path in folder.rglob(WEIGHTS)) < _SMALL:
            choose = OnOneThread(choose)
        respell = bracket_spelling(_main_part(folder) / "assets", tokenizer)
    return Model(
        choose,
        int(stored.get("decoding", {}).get("sentences", sentences)),
        stored["max_sentences"],
        tokenizer,
        respell,
        stored.get("words"),
        stored.get("auto_length", False),
        folder=folder.resolve(),
        label=str(folder),
    )


def _main_part(folder: Path) -> Path:
    stored = read_model_description(folder)
    if "members" in stored:
        return folder / stored["members"][0]["folder"]
    return folder / "late" if stored["model"] == "lead_classify_sum" else folder


def _trained(folder: Path, device: str) -> LengthChooser:
    stored = read_model_description(folder)
    if stored["model"] == "lead_classify_sum":
        check_files(folder, stored.get("files", {}))
        classifier, late = _load(folder / "classifier", device), _trained(folder / "late", device)
        return LeadClassifySum(classifier, late, stored["cutoff"], stored["sentences"])
    model = _load(folder, device)
    if not hasattr(model, "pick"):
        raise InputError(f"{folder} holds a classifier. Name the model folder that it lies in.")
    return Trained(model)


def _load(folder: Path, device: str) -> Any:
    from trainables.summarizers.ensemble import load_saved

    return load_saved(folder).requires_grad_(False).to(device)
