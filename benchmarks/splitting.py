"""How well sentences are split, judged by the treebanks of Universal Dependencies.

    python -m benchmarks.splitting FOLDER [--splitter MODULE:FUNCTION]...

FOLDER holds .conllu files, such as en_ewt-ud-test.conllu. Their sentences are joined into documents, and
split again. The score is the F1 of the sentence ends inside paragraphs. leadsum is not told the language;
any other splitter is called as FUNCTION(text, language).
"""

import argparse
import pkgutil
import time
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate
from pathlib import Path

from trainables.text.repair import decode_entities
from trainables.text.sentences import split_sentences

Splitter = Callable[[str, str], Iterable[str]]
Paragraphs = list[list[str]]  # a document: the sentences of each paragraph

DOCUMENT_SENTENCES = 20
UNSPACED = ("zh", "ja")


def read_documents(file: Path) -> Iterator[Paragraphs]:
    """Runs of 20 sentences, with the paragraph breaks that the treebank marks."""
    paragraphs: Paragraphs = [[]]
    for line in file.read_text(encoding="utf-8").split("\n"):
        if line.startswith("# newpar") and paragraphs[-1]:
            paragraphs.append([])
        elif line.startswith("# text = "):
            # Some treebanks have entities, which leadsum decodes. Ends are compared by their position.
            paragraphs[-1].append(decode_entities(line.removeprefix("# text = ")))
            if sum(map(len, paragraphs)) == DOCUMENT_SENTENCES:
                yield paragraphs
                paragraphs = [[]]
    if any(paragraphs):
        yield paragraphs


def ends(pieces: Iterable[str]) -> set[int]:
    """Where each piece ends, counting only the characters that are not spaces."""
    return set(accumulate(len("".join(piece.split())) for piece in pieces))


def score(split: Splitter, documents: list[Paragraphs], language: str) -> tuple[float, float]:
    """The F1 in percent, and the CPU seconds that splitting took."""
    space = "" if language in UNSPACED else " "
    right = found = wanted = 0
    seconds = 0.0
    list(split("Load the rules. Then time them.", language))
    for document in documents:
        paragraphs = [space.join(sentences) for sentences in document]
        began = time.process_time()
        pieces = list(split("\n\n".join(paragraphs), language))
        seconds += time.process_time() - began
        given = ends(paragraphs)
        theirs = ends(pieces) - given
        gold = ends(sentence for sentences in document for sentence in sentences) - given
        right, found, wanted = right + len(theirs & gold), found + len(theirs), wanted + len(gold)
    return 200 * right / max(found + wanted, 1), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--splitter", action="append", default=[], metavar="MODULE:FUNCTION")
    arguments = parser.parse_args()
    treebanks = {
        file.name.partition("-")[0]: list(read_documents(file))
        for file in sorted(arguments.folder.glob("*.conllu"))
    }
    if not treebanks:
        parser.error(f"{arguments.folder} holds no .conllu files.")
    splitters: dict[str, Splitter] = {"leadsum": lambda text, _: split_sentences(text)}
    splitters |= {name: pkgutil.resolve_name(name) for name in arguments.splitter}
    print("| Splitter |", " | ".join(treebanks), "| Documents a second |")
    print("|---" * (len(treebanks) + 2) + "|")
    for name, split in splitters.items():
        scores = [score(split, documents, bank.partition("_")[0]) for bank, documents in treebanks.items()]
        speed = sum(map(len, treebanks.values())) / sum(seconds for _, seconds in scores)
        print(f"| {name} |", " | ".join(f"{f1:.1f}" for f1, _ in scores), f"| {speed:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
