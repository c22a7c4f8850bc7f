"""The embedded corpus: synthetic local news, made from templates. Its scores say nothing about real text.

A story has three key facts, which its reference retells in other words. A report opens with them; a feature
opens with a scene and gives them later. Side facts in the same wording lie among them, and the phrases
that tell the two kinds apart are sometimes missing and sometimes wrong.
"""

import random
from collections.abc import Iterator

from trainables.corpus.document import SPLITS, Document
from trainables.corpus.sample_phrases import ASIDES, FACTS, FILLERS, KEY_CUES, SCENES, SIDE_CUES, WORDS

SAMPLE_VERSION = 1
_REPORT_SHARE = {"wire": 0.65, "daily": 0.4, "weekly": 0.15}  # by source
Slots = dict[str, str]


def sample_documents(
    seed: int = 0, train: int = 2000, validation: int = 400, test: int = 400
) -> Iterator[Document]:
    """A document follows from the seed and its id alone, whatever the sizes."""
    for split, size in zip(SPLITS, (train, validation, test), strict=True):
        for number in range(size):
            name = f"{split}-{number}"
            rng = random.Random(f"{seed}/{name}")
            source = rng.choice(list(_REPORT_SHARE))
            sentences, reference = _story(rng, is_report=rng.random() < _REPORT_SHARE[source])
            yield Document(name, sentences, reference, {"source": source}, split)


def _story(rng: random.Random, is_report: bool) -> tuple[list[str], list[str]]:
    subject = {slot: rng.choice(WORDS[slot]) for slot in ("town", "body", "project")}
    facts = rng.sample(FACTS, 3 + rng.randint(2, 4))
    key, reference = [], []
    for told, retold in facts[:3]:
        slots = _slots(rng, subject)
        key.append(_with_cue(rng, rng.choice(told), KEY_CUES, SIDE_CUES).format(**slots))
        reference.append(rng.choice(retold).format(**slots))
    rest = [text.format(**_slots(rng, subject)) for text in rng.sample(FILLERS, rng.randint(3, 10))]
    for told, retold in facts[3:]:
        slots = _slots(rng, {slot: word for slot, word in subject.items() if rng.random() < 0.6})
        rest.append(_with_cue(rng, rng.choice(told), SIDE_CUES, KEY_CUES).format(**slots))
        if rng.random() < 0.08:  # an editor's whim, which no model can foresee
            reference[rng.randrange(3)] = rng.choice(retold).format(**slots)
    if rng.random() < 0.4:
        reference.append(rng.choice(ASIDES).format(**_slots(rng, subject)))
    scenes = [text.format(**_slots(rng, subject)) for text in rng.sample(SCENES, 3)]
    sentences = _arrange(rng, key, scenes, rest, is_report)
    return [*map(_capitalised, sentences)], [*map(_capitalised, reference)]


def _arrange(
    rng: random.Random, key: list[str], scenes: list[str], rest: list[str], is_report: bool
) -> list[str]:
    rng.shuffle(rest)
    kept = rng.choices((2, 3), (1, 5))[0] if is_report else rng.choices((0, 1, 2), (5, 3, 1))[0]
    lead = key[:kept] + [scene if rng.random() < 0.65 else rest.pop() for scene in scenes[kept:]]
    if rng.random() < 0.3:
        rng.shuffle(lead)
    for sentence in key[kept:]:
        rest.insert(round(rng.triangular(0, len(rest), 0)), sentence)
    return lead + rest


def _slots(rng: random.Random, fixed: Slots) -> Slots:
    numbers = {"count": rng.randint(12, 480), "few": rng.randint(2, 11), "year": rng.randint(1950, 2015)}
    words = {slot: rng.choice(options) for slot, options in WORDS.items()}
    return words | {slot: str(number) for slot, number in numbers.items()} | fixed


def _with_cue(rng: random.Random, template: str, right: list[str], wrong: list[str]) -> str:
    cues = rng.choices((right, wrong, ["*."]), (62, 8, 30))[0]
    return rng.choice(cues).replace("*", template)


def _capitalised(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]
