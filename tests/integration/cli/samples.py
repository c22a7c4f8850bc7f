"""Small corpora, and the outside truth to score them by."""

import json
import random
from statistics import fmean

from rouge_score.rouge_scorer import RougeScorer

NAMES = ("rouge1", "rouge2", "rougeLsum")
_SCORER = RougeScorer(NAMES, use_stemmer=True)


def rouge(prediction, reference):
    scores = _SCORER.score("\n".join(reference), "\n".join(prediction))
    return [100 * scores[name].fmeasure for name in NAMES]


def mean_rouge(predictions, references):
    columns = zip(*map(rouge, predictions, references), strict=True)
    return dict(zip(NAMES, map(fmean, columns), strict=True))


def records(count, best=4, seed=0, **fields):
    """Six sentences of six words each. The summary is sentence `best`, with its last word changed."""
    rng, made = random.Random(seed), []
    for number in range(count):
        words = [f"w{word}" for word in rng.sample(range(500), 36)]
        article = [" ".join(words[start : start + 6]) + "." for start in range(0, 36, 6)]
        summary = [" ".join([*words[6 * best : 6 * best + 5], "new."])]
        made.append({"id": f"d{seed}-{number}", "article": article, "summary": summary, **fields})
    return made


def write_lines(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(value) + "\n" for value in values))
    return path
