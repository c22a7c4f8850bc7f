"""The embedded corpus: synthetic local news, made from templates. Its scores say nothing about real text.

A story has three key facts, which its reference retells in other words. A report opens with them; a feature
opens with a scene and gives them later. Side facts in the same wording lie among them, and the phrases
that tell the two kinds apart are sometimes missing and sometimes wrong. Every place and organisation
is invented.
"""

import random
from collections.abc import Iterator

from trainables.corpus.document import SPLITS, Document

SAMPLE_VERSION = 1  # stage keys hash it, so raise it if the documents change

_SLOT_WORDS = {
    "town": "Arlowick, Brindlemere, Caddow, Dunmarrow, Eskerby, Fallowmere, Garrowby Cross, Hethersham, "
    "Inchmarrow, Jessopford, Kelderwick, Lowenby, Marlstow, Nethercarrow, Ostrand Bay, Pellingmoor, "
    "Quarrenby, Rushmarden, Saltenwick, Tarnhollow, Ulverstead, Vellacombe, Wrenmouth, Yarrowgate",
    "body": "the Ambrel Trust, Corvane Holdings, the Delmarch Foundation, Estwell Partners, "
    "the Fenlark Society, Grayhithe Works, the Halvern Board, Isterley Group, the Lantrey Fund, "
    "Morrowgate Engineering, the Norvale Authority, Pendrake Estates",
    "project": "ferry terminal, public library, flood barrier, wind farm, railway station, covered market, "
    "swimming pool, health centre, concert hall, recycling plant, primary school, harbour wall, "
    "cycle bridge, science museum, sports ground, bus depot, water tower, botanic garden",
    "people": "nurses, farmers, students, shopkeepers, pensioners, commuters, teachers, anglers, parents",
    "workers": "welders, carpenters, electricians, drivers, surveyors, cleaners, apprentices, engineers",
    "fault": "cracked beams, faulty wiring, rotten timber, leaking pipes, loose tiles, rusted bolts",
    "cause": "heavy rain, a steel shortage, a legal dispute, winter storms, a strike, rising prices",
    "find": "bronze coins, clay pots, silver rings, iron tools, glass beads, carved stones",
    "animal": "otters, herons, bats, newts, swifts, badgers, owls, seals",
    "street": "Mill Lane, Chapel Row, Quay Street, Orchard Road, Tanner Walk, Beacon Hill, Ferry Road",
    "month": "January, February, March, April, June, July, August, September, October, November",
    "day": "Monday, Tuesday, Wednesday, Thursday, Friday",
    "weather": "grey, bright, windy, damp, frosty, mild",
    "trade": "baker, florist, barber, grocer, tailor, bookseller",
}
_WORDS = {slot: words.split(", ") for slot, words in _SLOT_WORDS.items()}

# The ways an article tells a fact, and the ways a reference retells it.
_FACTS = [
    (["{body} will spend {count} million crowns to rebuild the {project} in {town}",
      "the {project} in {town} is to be rebuilt by {body} at a cost of {count} million crowns"],
     ["{town} {project} to be rebuilt for {count} million crowns.",
      "{body} puts {count} million crowns into the {project}."]),
    (["inspectors found {fault} in {few} parts of the {project} during a visit in {month}",
      "a survey in {month} uncovered {fault} in {few} separate parts of the {project}"],
     ["Checks in {month} found {fault} in {few} places.", "The {project} has {fault}, a survey shows."]),
    (["work on the {project} has been delayed by {few} months because of {cause}",
      "builders are running {few} months late on the {project} and put the delay down to {cause}"],
     ["Delay of {few} months is blamed on {cause}.", "The {project} is {few} months late after {cause}."]),
    (["about {count} {workers} will be hired in {town} before the end of {month}",
      "{body} plans to take on {count} {workers} from the area by the end of {month}"],
     ["Jobs for {count} {workers} by the end of {month}.", "Some {count} {workers} will be hired."]),
    (["more than {count} {people} have signed a petition against the closure of {street}",
      "a petition to keep {street} open has drawn the names of {count} {people} from {town}"],
     ["{count} {people} sign a petition over {street}.", "Local {people} oppose the closure of {street}."]),
    (["crews digging beside the {project} came across {count} {find} under {street}",
      "a hoard of {count} {find} has been dug up on {street}, next to the {project}"],
     ["Diggers unearth {count} {find} on {street}.", "Old {find} turn up beside the {project}."]),
    (["a colony of rare {animal} must be moved before anyone can enter the {project} in {month}",
      "rare {animal} living at the {project} will be given a new home outside {town} in {month}"],
     ["Rare {animal} must be moved in {month}.", "A new home is sought for {animal} at the {project}."]),
    (["charges at the {project} will rise by {few} per cent for everyone except {people}",
      "{people} will be spared when prices at the {project} go up by {few} per cent"],
     ["Prices rise by {few} per cent, but {people} are exempt.", "Charges will go up by {few} per cent."]),
    (["a court has ordered {body} to pay {count} thousand crowns to {people} in {town}",
      "{people} in {town} have won {count} thousand crowns in damages from {body}"],
     ["{body} must pay {people} {count} thousand crowns.", "Court awards damages to {people} in {town}."]),
    (["councillors in {town} voted by a margin of {few} to sell the land on {street}",
      "the sale of land on {street} passed the {town} council by {few} votes"],
     ["Council backs the sale of land on {street}.", "{town} councillors agree to sell by {few} votes."]),
    (["the {project} will reopen to {people} in {month} after {few} years behind fences",
      "after {few} years of repairs, {people} can return to the {project} from {month}"],
     ["The {project} reopens in {month} after {few} years.", "{people} can return in {month}."]),
    (["a fire on {street} forced {count} {people} to leave the {project} overnight",
      "{count} {people} were led out of the {project} when a fire broke out on {street}"],
     ["Fire on {street} drives out {count} {people}.", "The {project} was cleared after a fire broke out."]),
]  # fmt: skip

# `*` stands for the fact.
_KEY_CUES = [
    "*, officials confirmed on {day}.", "*, according to a report published on {day}.",
    "In a surprise announcement, *.", "*, it emerged this week.", "It is now official that *.",
]  # fmt: skip
_SIDE_CUES = [
    "Separately, *.", "*, according to an unconfirmed rumour.", "In an unrelated matter, *.",
    "*, as was widely reported long ago.", "Meanwhile, *.",
]  # fmt: skip

_SCENES = [
    "On a {weather} morning in {town}, the {trade} on {street} is the first to raise the shutters.",
    "Ask anyone in {town} about the {project} and you will hear a sigh.",
    "The smell of coffee drifts along {street} as the first {people} walk by.",
    "For {few} generations, one family has watched the seasons turn from the same window.",
    "A hand-painted sign still points the way to the {project}.",
    "It is hard to picture now, but {street} was once the busiest corner for miles.",
    "The clock above the square has been {few} minutes slow since {year}.",
    "Nobody can remember a {month} quite as {weather} as this one.",
]
_FILLERS = [
    "The {project} first opened in {year}.",
    "{town} lies {count} kilometres from the capital and is known for its {month} fair.",
    '"We have heard promises before," said a {trade} who works on {street}.',
    '"It matters a great deal to the {people} here," one resident said.',
    "A spokesperson for {body} declined to comment.",
    "{body} was founded in {year} and has {few} regional offices.",
    "A public meeting is held in the town hall every {day}.",
    "Similar schemes elsewhere have had mixed results.",
    "Some {people} say they would rather see the money spent on roads.",
    "Photographs from {year} show crowds of {people} outside the gates.",
    "Buses along {street} will run to the usual timetable.",
    "Visitors often stop on the way to watch the {animal} by the river.",
    '"I will believe it when I see it," said a retired {trade}.',
    "The council did not say when it would next discuss the matter.",
    "Readers can send their memories of the {project} to the news desk.",
]
# A reference may add something that its article never says.
_ASIDES = [
    "Opinion among {people} remains divided.",
    "Further details are expected in {month}.",
    "Critics call for an independent review.",
    "The decision ends years of uncertainty for {town}.",
]

_REPORT_SHARE = {"wire": 0.65, "daily": 0.4, "weekly": 0.15}  # by source
_Slots = dict[str, str]


def sample_documents(
    seed: int = 0, train: int = 2000, validation: int = 400, test: int = 400
) -> Iterator[Document]:
    """The embedded corpus. A document follows from the seed and its id alone, whatever the sizes."""
    for split, size in zip(SPLITS, (train, validation, test), strict=True):
        for number in range(size):
            name = f"{split}-{number}"
            rng = random.Random(f"{seed}/{name}")
            source = rng.choice(list(_REPORT_SHARE))
            sentences, reference = _story(rng, is_report=rng.random() < _REPORT_SHARE[source])
            yield Document(name, sentences, reference, {"source": source}, split)


def _story(rng: random.Random, is_report: bool) -> tuple[list[str], list[str]]:
    subject = {slot: rng.choice(_WORDS[slot]) for slot in ("town", "body", "project")}
    facts = rng.sample(_FACTS, 3 + rng.randint(2, 4))
    key, reference = [], []
    for told, retold in facts[:3]:
        slots = _slots(rng, subject)
        key.append(_with_cue(rng, rng.choice(told), _KEY_CUES, _SIDE_CUES).format(**slots))
        reference.append(rng.choice(retold).format(**slots))
    rest = [text.format(**_slots(rng, subject)) for text in rng.sample(_FILLERS, rng.randint(3, 10))]
    for told, retold in facts[3:]:
        slots = _slots(rng, {slot: word for slot, word in subject.items() if rng.random() < 0.6})
        rest.append(_with_cue(rng, rng.choice(told), _SIDE_CUES, _KEY_CUES).format(**slots))
        if rng.random() < 0.08:  # an editor's whim, which no model can foresee
            reference[rng.randrange(3)] = rng.choice(retold).format(**slots)
    if rng.random() < 0.4:
        reference.append(rng.choice(_ASIDES).format(**_slots(rng, subject)))
    scenes = [text.format(**_slots(rng, subject)) for text in rng.sample(_SCENES, 3)]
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


def _slots(rng: random.Random, fixed: _Slots) -> _Slots:
    numbers = {"count": rng.randint(12, 480), "few": rng.randint(2, 11), "year": rng.randint(1950, 2015)}
    words = {slot: rng.choice(options) for slot, options in _WORDS.items()}
    return words | {slot: str(number) for slot, number in numbers.items()} | fixed


def _with_cue(rng: random.Random, template: str, right: list[str], wrong: list[str]) -> str:
    cues = rng.choices((right, wrong, ["*."]), (62, 8, 30))[0]
    return rng.choice(cues).replace("*", template)


def _capitalised(sentence: str) -> str:
    return sentence[0].upper() + sentence[1:]
