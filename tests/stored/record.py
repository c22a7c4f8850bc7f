"""python -m tests.stored.record NAME stores a sample of today's formats. Add one for each new format."""

import shutil
import sys
import tempfile
from pathlib import Path

import leadsum
from orchestrator.execution.scheduler import StageScheduler
from tests.orchestrator.stages.material import write_corpus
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


def record(folder):
    """The data, a finished study of it, and one that was interrupted after its first checkpoint."""
    data = write_corpus(folder / "data", sample_documents(train=8, validation=4, test=4))
    leadsum.run(STUDY, data=data, out=folder / "finished", in_process=True)
    StageScheduler.observe = interrupt
    try:
        leadsum.run(STUDY, data=data, out=folder / "interrupted", in_process=True)
    except KeyboardInterrupt:
        for pattern in ("*/cache", "*/ml*", "*/figures", "*/tables", "*/report.html", "*/stages/report/*/*/"):
            for path in list(folder.glob(pattern)):
                shutil.rmtree(path) if path.is_dir() else path.unlink()


def interrupt(*_):
    raise KeyboardInterrupt


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        record(Path(scratch))
        shutil.make_archive(str(Path(__file__).with_name(sys.argv[1])), "xztar", scratch)
