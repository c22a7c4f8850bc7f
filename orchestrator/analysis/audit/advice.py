"""The length that a trained model should pick, and the command that trains one."""

import shlex
from dataclasses import asdict

from orchestrator.analysis.audit.reading import Uncut, training_documents
from orchestrator.analysis.audit.records import Advice
from trainables.corpus.length import advise_sentences
from trainables.corpus.readers import ReadOptions
from trainables.corpus.store import Corpus


def advise(corpus: Corpus, command: str) -> Advice:
    """From whole training documents, so that it is the K of the study that `command` runs."""
    train = training_documents(corpus)
    if train is None:
        return {"sentences": None, "command": None}
    return {"sentences": advise_sentences(Uncut(corpus, train)), "command": command}


def run_command(
    path: str, reading: ReadOptions, tokenizer: str | None, seed: int | None, limit: int | None
) -> str:
    """The `leadsum run` that reads the corpus as the audit was told to, quoted for a POSIX shell."""
    words = ["leadsum", "run", "laptop", "--data", path, "--sentences", "auto", "--max-sentences", "auto"]
    for name, value in asdict(reading).items():
        if value is not None:
            words += [f"--{name.replace('_', '-')}", value]
    for key, setting in {"data.tokenizer": tokenizer, "data.limit": limit, "seed": seed}.items():
        if setting not in (None, "auto"):
            words += ["--set", f"{key}={setting}"]
    return shlex.join(words)
