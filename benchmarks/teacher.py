"""Distil a teacher from news that has no summaries, and score the result against the newsroom's own.

python -m benchmarks.teacher CNNDM --out FOLDER

facebook/bart-large-cnn was itself trained on this corpus, so it knows the newsroom's style as no teacher of
a user's documents would. Running the command again resumes it, but the teacher is timed afresh.
"""

import argparse
import json
import logging
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

import leadsum
from orchestrator.study.scheduler import InProcessExecutor
from orchestrator.study.teachers import open_teacher
from search_spaces.loading import load_study
from search_spaces.schema import Study
from trainables.corpus.document import Document
from trainables.corpus.readers import read_split
from trainables.rouge.texts import score_pairs
from trainables.text.sentences import split_summary

POOL = 2000  # training articles, from which the teacher's are drawn


@dataclass(frozen=True)
class _Timed(InProcessExecutor):
    """Leaves the loading of the weights out of the time."""

    seconds: list[float] = field(default_factory=list)

    def on_workers(self, function: Callable[[Any], Any], items: Sequence[Any], *_: Any) -> Iterator[Any]:
        assert function._loaded  # type: ignore[attr-defined]
        began = time.process_time()
        yield from map(function, items)
        self.seconds.append(time.process_time() - began)


def _taught(study: Study, documents: Sequence[Document]) -> tuple[list[list[str]], float]:
    """The teacher's own summaries, and the seconds that it takes for each."""
    assert study.teacher is not None
    teacher, executor, answers = open_teacher(study.teacher, study.resources), _Timed(study), dict[Any, Any]()
    prompts = [teacher.prompt(document.sentences) for document in documents]
    teacher.ask(prompts, answers.__setitem__, executor)
    return [split_summary(answers[prompt].text) for prompt in prompts], executor.seconds[0] / len(documents)


def _picked(name: str, documents: Sequence[Document]) -> tuple[list[list[str]], float]:
    """It is scored on the corpus's sentences, and timed from raw text, as the teacher is."""
    model, texts = (
        leadsum.load_model(name, device="cpu").warm_up(),
        [" ".join(d.sentences) for d in documents],
    )
    began = time.process_time()
    model.summarize_many(texts)
    seconds = (time.process_time() - began) / len(texts)
    return [summary.sentences for summary in model.summarize_all(documents)], seconds


def _gain(own: Any, lead: Any) -> str:
    gains = own - lead[: len(own)]
    return f"{own.mean():.2f} ({gains.mean():+.2f} ± {1.96 * gains.std(ddof=1) / len(gains) ** 0.5:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.teacher", description=__doc__)
    parser.add_argument("corpus", type=Path, help="CNN/Daily Mail, with its train and test splits")
    parser.add_argument("--out", type=Path, required=True, help="for the documents and the study")
    parser.add_argument("--teacher", default="facebook/bart-large-cnn")
    parser.add_argument("--documents", type=int, default=200, help="that the teacher labels")
    parser.add_argument("--test-documents", type=int, default=100, help="that the teacher is scored on")
    parser.add_argument("--beams", type=int, default=1, help="the model's own 4 take longer")
    parser.add_argument("--time", default="5m", help="of the study, after the teacher")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("leadsum").setLevel(logging.INFO)
    torch.set_num_threads(1)

    data, folder = arguments.out / "articles.jsonl", arguments.out / "study"
    arguments.out.mkdir(parents=True, exist_ok=True)
    train = list(read_split(arguments.corpus, "train"))
    articles = (
        {"id": d.id, "text": d.sentences} for d in random.Random(0).sample(train, min(POOL, len(train)))
    )
    data.write_text("".join(json.dumps(article) + "\n" for article in articles))
    settings = {
        "teacher.name": arguments.teacher,
        "teacher.documents": arguments.documents,
        "teacher.batch_size": 16,
        "teacher.options": {"num_beams": arguments.beams},
    }
    leadsum.run("auto", data=data, out=folder, time=arguments.time, settings=settings, in_process=True)

    test = list(read_split(arguments.corpus, "test"))
    random.Random(0).shuffle(test)
    few, references = arguments.test_documents, [document.reference for document in test]
    recommended = json.loads((folder / "results.json").read_text())["recommended"]
    names = {"Lead-3": "lead", "LexRank": "lexrank", f"Distilled ({recommended})": str(folder)}
    systems = {title: _picked(name, test) for title, name in names.items()}
    systems[f"Teacher (beams: {arguments.beams})"] = taught = _taught(
        load_study("auto", settings), test[:few]
    )
    scores = {title: score_pairs(own, references[: len(own)]).mean for title, (own, _) in systems.items()}
    print("facebook/bart-large-cnn was itself trained on this corpus.")
    print("Mean ROUGE against the newsroom's references (gain over Lead-3, with its 95% interval).")
    print(
        f"| System | {len(test):,} articles | {few:,} of them | ms a document | Times the teacher's speed |"
    )
    for title, (_, seconds) in systems.items():
        own, lead = scores[title], scores["Lead-3"]
        whole = _gain(own, lead) if len(own) == len(test) else ""
        speed = f"{1000 * seconds:,.2f} | {taught[1] / seconds:,.0f}"
        print(f"| {title} | {whole} | {_gain(own[:few], lead)} | {speed} |")


if __name__ == "__main__":
    main()
