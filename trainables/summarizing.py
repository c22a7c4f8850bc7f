"""Using a saved model: the names that programs and plug-ins import. `trainables.inference` defines them."""

from trainables.inference.model import Chooser, Model, Summary, lead, load_summarizer, random_pick, save_lead

__all__ = ["Chooser", "Model", "Summary", "lead", "load_summarizer", "random_pick", "save_lead"]
