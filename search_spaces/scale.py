"""`scale: smoke`: every stage and system of a study, small enough to show in minutes that it runs."""

from typing import Any

TINY_BERT = "google/bert_uncased_L-2_H-128_A-2"
DOCUMENTS = 64  # of each split
_CAPS = {
    "epochs": 1, "steps": 4, "warmup_steps": 2, "validations": 2, "pretrain_epochs": 1, "pca_after": 0,
    "window": 128, "units": 16, "feedforward": 64, "pca": 16, "hidden": 32,
}  # fmt: skip


def shrink(study: dict[str, Any]) -> None:
    """In place, on a study that has been validated."""
    study["data"] = (study.get("data") or {}) | {"limit": DOCUMENTS, "sample": True}
    study["resources"] = {}
    study["seeds"] = min(study.get("seeds") or 1, 2)
    study["defaults"] = defaults = study.get("defaults") or {}
    _shrink_params(defaults, {})
    assembly = study.get("assembly") or {}
    parts = [assembly.get(name) for name in ("late", "early", "classifier")]
    for system in filter(
        None, [*study["systems"].values(), *parts, *assembly.get("classifiers", {}).values()]
    ):
        _shrink_system(system, defaults)
    if ranking := (study.get("analyses") or {}).get("ranking"):
        ranking["documents"] = 12


def _shrink_system(system: dict[str, Any], defaults: dict[str, Any]) -> None:
    params = system.setdefault("params", {})
    _shrink_params(params, defaults)
    _shrink_params(system.get("search", {}).get("params", {}), {})
    system.pop("resources", None)
    if system.get("seeds"):
        system["seeds"] = min(system["seeds"], 2)
    if any(isinstance(given, dict) and "grid" in given for given in params.values()):
        system.pop("trials", None)  # one for each cell
    elif system.get("trials"):
        system["trials"] = min(system["trials"], 2)


def _shrink_params(params: dict[str, Any], defaults: dict[str, Any]) -> None:
    for name in params.keys() & _CAPS.keys():
        if isinstance(params[name], int):
            params[name] = min(params[name], _CAPS[name])
    if params.get("batch_size") == 1:
        params["batch_size"] = 8
    if "word_vectors" in params:
        params["word_vectors"] = TINY_BERT
    if "pretrained" in params or (params.get("encoder") == "transformer" and "pretrained" not in defaults):
        params["pretrained"] = TINY_BERT
