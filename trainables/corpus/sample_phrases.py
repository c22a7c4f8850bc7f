"""What the embedded corpus is made from. Every place and organisation is invented."""

_WORDS = {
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
WORDS = {slot: words.split(", ") for slot, words in _WORDS.items()}

# The ways an article tells a fact, and the ways a reference retells it.
FACTS = [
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
KEY_CUES = [
    "*, officials confirmed on {day}.", "*, according to a report published on {day}.",
    "In a surprise announcement, *.", "*, it emerged this week.", "It is now official that *.",
]  # fmt: skip
SIDE_CUES = [
    "Separately, *.", "*, according to an unconfirmed rumour.", "In an unrelated matter, *.",
    "*, as was widely reported long ago.", "Meanwhile, *.",
]  # fmt: skip

SCENES = [
    "On a {weather} morning in {town}, the {trade} on {street} is the first to raise the shutters.",
    "Ask anyone in {town} about the {project} and you will hear a sigh.",
    "The smell of coffee drifts along {street} as the first {people} walk by.",
    "For {few} generations, one family has watched the seasons turn from the same window.",
    "A hand-painted sign still points the way to the {project}.",
    "It is hard to picture now, but {street} was once the busiest corner for miles.",
    "The clock above the square has been {few} minutes slow since {year}.",
    "Nobody can remember a {month} quite as {weather} as this one.",
]
FILLERS = [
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
ASIDES = [
    "Opinion among {people} remains divided.",
    "Further details are expected in {month}.",
    "Critics call for an independent review.",
    "The decision ends years of uncertainty for {town}.",
]
