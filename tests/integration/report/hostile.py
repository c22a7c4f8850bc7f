"""A small corpus whose ids, fields and sentences try to be markup, formulas and TeX."""

import csv
import json

from trainables.corpus.sample import sample_documents

SCRIPT = "<script>window.hacked = 1</script><img src=x onerror='window.hacked = 1'>"
DESKS = ["=1+1", "</td><b id=injected>", r"$\frac{a$ 50% & _x_", "Новости 新闻"]


def records(train=100, validation=30, test=20):
    for number, document in enumerate(sample_documents(train=train, validation=validation, test=test)):
        sentences, reference = [*document.sentences], [*document.reference]
        sentences[-1] += f" {SCRIPT} {'W' * 150} مرحبا \x0b."
        if number % 15 == 0:  # the oracle scores 0, so there is no proportion score
            reference = ["Zzyzx qwfp."]
        yield {
            "id": f"</svg>$\\x{{{number}${SCRIPT}",
            "article": sentences,
            "highlights": reference,
            "desk": DESKS[number % len(DESKS)],
            "split": document.split,
        }


def write_corpus(folder, **sizes):
    """Returns the records by split."""
    folder.mkdir()
    splits = {}
    for record in records(**sizes):
        splits.setdefault(record.pop("split"), []).append(record)
    for name, own in splits.items():
        write_lines(folder / f"{name}.jsonl", own)
    return splits


def write_lines(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))


def read_table(folder, name):
    """Rows by their first cell."""
    with (folder / "tables" / f"{name}.csv").open(encoding="utf-8", newline="") as file:
        return {next(iter(row.values())): row for row in csv.DictReader(file)}
