"""python -m benchmarks.small_corpora CORPUS…: what `auto` gains over Lead-k with only 60 references.

For each seed, it draws documents from a corpus's training split into one file with no splits, runs `auto` on
that, and scores the recommended model on a whole held-out split of the corpus. The lead that it is held
against has the k that is best on the corpus's whole validation split.
"""

import argparse
import json
import random
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import leadsum
from trainables.corpus.document import Document
from trainables.corpus.readers import ReadOptions, read_corpus

# From docs/results.md: the best lead's k, and what `auto` gains over it with the whole corpus.
_WHOLE = {
    "scitldr": (2, {"validation": 10.58, "test": 10.57}),
    "ectsum": (7, {"validation": 20.28, "test": 20.04}),
    "klexikon": (20, {"validation": 4.70, "test": 4.69}),
    "sumpubmed": (19, {"validation": 14.84, "test": 12.91}),
    "cnndm": (3, {"validation": 4.13, "test": 3.93}),
}


def measure(corpus: Path, options: argparse.Namespace, scratch: Path) -> None:
    """Print a row for each seed, and one for their mean."""
    (k, whole), split = _WHOLE[corpus.name], options.split
    documents = list(read_corpus(str(corpus), ReadOptions()))
    train, held_out = ([d for d in documents if d.split == name] for name in ("train", split))
    scored = _write(held_out, scratch / f"{corpus.name}-scored.jsonl")
    lead, scores = leadsum.evaluate("lead", data=scored, sentences=k)["mean"], []

    def row(seed: object, recommended: str, score: float, seconds: str) -> None:
        figures = f"{score:.2f} | {lead:.2f} | {score - lead:+.2f} | {(score - lead) / whole[split]:.0%}"
        print(f"| {corpus.name} | {seed} | {recommended} | {figures} | {seconds} |", flush=True)

    for seed in options.seeds:
        data = _write(
            random.Random(seed).sample(train, options.documents), scratch / f"{corpus.name}-{seed}.jsonl"
        )
        out, began = data.with_suffix(""), time.perf_counter()
        results: Any = leadsum.run(
            "auto", data=data, out=out, time=options.time, settings=options.set, in_process=options.in_process
        )
        seconds = time.perf_counter() - began
        scores.append(leadsum.evaluate(out, data=scored)["mean"])
        row(seed, results["recommended"], scores[-1], f"{seconds:.0f}")
    row("mean", "", statistics.mean(scores), "")


def _write(documents: list[Document], path: Path) -> Path:
    records = ({"id": d.id, "article": d.sentences, "highlights": d.reference} for d in documents)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", nargs="+", type=Path, help=f"folders named {', '.join(_WHOLE)}")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--split", choices=["validation", "test"], default="test")
    parser.add_argument("--documents", type=int, default=60)
    parser.add_argument("--time", default="5m")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="as for leadsum run")
    parser.add_argument("--in-process", action="store_true")
    parser.add_argument("--out", type=Path, help="keep the samples and the studies here")
    options = parser.parse_args()
    if others := [corpus.name for corpus in options.corpora if corpus.name not in _WHOLE]:
        parser.error(f"the gain of the whole corpus is not known for {others[0]}")
    print(f"| Corpus | Seed | Recommended | On {options.split} | Lead-k | Gain | Of the whole's | Seconds |")
    print("|---" * 8 + "|")
    with tempfile.TemporaryDirectory() as temporary:
        (scratch := options.out or Path(temporary)).mkdir(parents=True, exist_ok=True)
        for corpus in options.corpora:
            measure(corpus, options, scratch)


if __name__ == "__main__":
    main()
