"""Using a saved model: the names that programs and plug-ins import. `trainables.inference` defines them."""

from trainables.inference.baselines import baseline_pick, lead, random_pick, save_lead
from trainables.inference.choosers import Chooser
from trainables.inference.loading import load_summarizer
from trainables.inference.model import Model
from trainables.inference.summary import Summary

__all__ = [
    "Chooser",
    "Model",
    "Summary",
    "baseline_pick",
    "lead",
    "load_summarizer",
    "random_pick",
    "save_lead",
]
