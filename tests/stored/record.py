"""python -m tests.stored.record NAME stores a sample. Add one for each new format or stage version."""

import json
import shutil
import sys
import tarfile
import tempfile
from contextlib import suppress
from pathlib import Path

import leadsum
from orchestrator.study.scheduler import StageScheduler
from tests import CASES
from tests.bench import random_bert
from tests.integration.stages.material import write_corpus
from trainables.corpus.sample import sample_documents

TINY = {"width": 4, "embedding": 2, "vocabulary": 20, "hidden": 4, "convolutions": 1, "epochs": 2}
STUDY = {
    "name": "stored",
    "defaults": TINY,
    "systems": {
        "banditsum_kl": {
            "model": "banditsum",
            "trials": 2,
            "params": {"regularizer": "kl", "beta": {"loguniform": [1e-3, 1]}},
        },
        "subset_ranker": {"model": "subset_ranker", "params": {"word_width": 2, "word_vocabulary": 20}},
        "bertsum": {"model": "bertsum", "params": {"feedforward": 4, "layers": 1}},
        "matchsum": {"model": "matchsum", "inputs": {"extractor": "bertsum"}},
        "summary_ranker": {"model": "summary_ranker", "params": {"encoder": "bilstm", "units": 2}},
    },
    "assembly": {"late": {"model": "banditsum"}},
}


WHOLE = {
    "name": "whole",
    "sentences": "auto",
    "max_sentences": "auto",
    "defaults": {"width": 4, "embedding": 2, "vocabulary": 20, "epochs": 2},
    "systems": {"coverage": {"model": "coverage", "params": {"word_width": 4, "word_documents": 2}}},
}
COMBINED = WHOLE | {
    "name": "combined",
    "objective": "rouge2",
    "systems": {
        "coverage": {
            "model": "coverage",
            "trials": 2,
            "search": {"own_seeds": True},
            "params": {"word_width": 4, "word_documents": 2, "members": 1, "neighbours": 2},
        },
        "banditsum": {"model": "banditsum", "params": {"hidden": 4}},
    },
    "ensemble": {},
    "refit": True,
}
# LexRank would win on these few documents, and leave nothing to refit. A system of its name replaces it.
_REFITTED = COMBINED | {
    "systems": dict(zip(("coverage", "lexrank"), COMBINED["systems"].values(), strict=True))
}
FOLDED = WHOLE | {"name": "folded", "cross_validation": {"folds": 2, "curve": [0.5]}}
NEWEST = "format-3-lexrank"
_LEFT_OUT = ("cache", "ml*", "optuna.db", "tune", "figures", "tables", "report.html", "stages/report/*/*/")


def fine_tuned(encoder):
    params = {"pretrained": str(encoder), "precision": "fp32", "shortlist_words": 40}
    system = {"model": "pretrained_coverage", "inputs": {"base": "coverage"}, "params": params}
    return WHOLE | {"name": "fine-tuned", "systems": WHOLE["systems"] | {"tuned": system}}


def studies(folder):
    """The finished studies of a sample, each with its data. Together they have every kind of stage."""
    return {
        "finished": (STUDY, folder / "data"),
        "with-plugin": (folder / "plugin/study.yaml", folder / "plugin/data"),
        "whole": (WHOLE, folder / "raw"),
        "combined": (_REFITTED, folder / "data"),
        "folded": (FOLDED, folder / "data"),
        "fine-tuned": (fine_tuned(folder / "bert"), folder / "data"),
    }


def record(folder):
    """The data, finished studies of it, and one that was interrupted after its first checkpoint."""
    write_corpus(folder / "data", sample_documents(train=8, validation=4, test=4))
    write_raw_text(folder / "raw")
    random_bert(folder / "bert")
    with tarfile.open(Path(__file__).with_name("format-1-plugin.tar.xz")) as archive:
        inputs = [member for member in archive if not member.name.startswith("./finished")]
        archive.extractall(folder / "plugin", inputs, filter="data")
    for name, (study, data) in studies(folder).items():
        leadsum.run(study, data=data, out=folder / name, in_process=True)
    StageScheduler.observe = interrupt
    with suppress(KeyboardInterrupt):
        leadsum.run(STUDY, data=folder / "data", out=folder / "interrupted", in_process=True)
    for path in [path for pattern in _LEFT_OUT for path in folder.glob(f"*/{pattern}")]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()


def write_raw_text(folder):
    """Text that has to be split, of many kinds, with two references a document."""
    folder.mkdir()
    cases = CASES
    kinds = (
        "legal.txt",
        "science.txt",
        "numbered-list.txt",
        "chat.txt",
        "page.html",
        "notes.md",
        "from-a-pdf.txt",
    )
    texts = [(cases / name).read_text() for name in kinds]
    for number, d in enumerate(sample_documents(train=8, validation=4, test=4)):
        text = texts[number] if number < len(texts) else " ".join(d.sentences)
        record = {"id": d.id, "text": text, "references": [" ".join(d.reference), d.sentences[1]]}
        with (folder / f"{d.split}.jsonl").open("a") as file:
            file.write(json.dumps(record) + "\n")


def interrupt(*_):
    raise KeyboardInterrupt


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "xztar", scratch)
