"""The smallest model folder there is, for tests of what finds, copies or registers models."""

from trainables.length import WHOLE_DOCUMENT
from trainables.model_folder import describe_model


def save_lead(folder, sentences=3):
    describe_model(folder, "lead", sentences, WHOLE_DOCUMENT, "auto")
