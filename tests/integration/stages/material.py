import json

SMALL = {
    "name": "small",
    "defaults": {"epochs": 1, "lr": {"loguniform": [3e-3, 3e-2], "start": 0.01}},
    "systems": {
        "banditsum": {"model": "banditsum"},
        "banditsum_kl": {
            "model": "banditsum",
            "trials": 3,
            "params": {"regularizer": "kl", "beta": {"loguniform": [1e-3, 1], "start": 0.0095}},
        },
    },
    "assembly": {
        "base": "banditsum_kl",
        "late": {"model": "banditsum", "trials": 2},
        "classifier": {
            "trials": 3,
            "params": {
                "threshold": {"uniform": [0.6, 0.9], "start": 0.75},
                "removal": {"choice": [0, 0.2, 0.6], "start": 0},
            },
        },
    },
}


def write_corpus(folder, documents):
    folder.mkdir(parents=True, exist_ok=True)
    lines = {}
    for d in documents:
        record = {"id": d.id, "article": d.sentences, "highlights": d.reference, **d.fields}
        lines.setdefault(d.split, []).append(json.dumps(record) + "\n")
    for split, own in lines.items():
        (folder / f"{split}.jsonl").write_text("".join(own))
    return folder


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def computed(results):
    """The stages that a run did not find done."""
    return {name for name, stage in results["stages"].items() if not stage["cached"]}


def trials_of(out, stage):
    folder = json.loads((out / "study.json").read_text())["stages"][stage]
    return json.loads((out / folder / "manifest.json").read_text())["result"]["trials"]
