"""JOINED: Perl ROUGE-1.5.5, from which the published figures come.

`rouge-metric` ships the script. Its own wrapper is passed over, because it writes into the installed
package and reports the mean of bootstrap samples rather than that of the documents.

From summaries and their references to the scores object.

Scoring a file of predictions against a file of references.
"""

import itertools
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from types import ModuleType
from typing import NotRequired, TypedDict

import numpy as np

from orchestrator.storage import localize
from orchestrator.storage.corpora import warn_of_skipped
from trainables.corpus.readers import ReadOptions, SummaryText, read_summaries
from trainables.errors import InputError, RunError
from trainables.rouge.texts import score_pairs, tokenizer_for
from trainables.rouge.tokenizers import get_tokenizer

_Text = Sequence[str]  # a summary's sentences

_NAMES = {"1": "rouge1", "2": "rouge2", "L": "rougeLsum"}
_SCORE = re.compile(r"ROUGE-([12L]) Eval (\d+)\.\S+ R:\S+ P:\S+ F:(\S+)")
_OPTIONS = ("-e", ".", "-n", "2", "-m", "-d", "-r", "2", "-z", "SPL")
_SYSTEM_PACKAGES = "On Debian or Ubuntu: apt-get install perl libxml-parser-perl"


def require_perl() -> ModuleType:
    """The paths of the script and its data, or an error that says what to install."""
    try:
        from rouge_metric import perl_cmd
    except ImportError:
        raise InputError("--perl needs an optional extra: pip install 'leadsum[perl]'") from None
    if not shutil.which("perl"):
        raise InputError(f"--perl needs Perl, which is not on the PATH. {_SYSTEM_PACKAGES}")
    for module in ("XML::Parser", "DB_File"):
        if subprocess.run(["perl", f"-M{module}", "-e1"], capture_output=True).returncode:
            raise InputError(f"--perl needs the Perl module {module}. {_SYSTEM_PACKAGES}")
    return perl_cmd


def perl_scores(predictions: Sequence[_Text], references: Sequence[Sequence[_Text]]) -> dict[str, float]:
    """Mean F1 × 100, with the papers' options: stemming, stop words kept, no length limit.

    Each prediction has one reference or more, and each type of ROUGE takes the one with the highest F1.
    The script's own choice would go by recall, so it is given one pair at a time.
    """
    owners = [number for number, own in enumerate(references) for _ in own]
    pairs = list(zip([predictions[owner] for owner in owners], itertools.chain(*references), strict=True))
    found = _SCORE.findall(_run_script(pairs))
    if len(found) != len(_NAMES) * len(pairs):
        raise RunError(f"Perl ROUGE gave {len(found)} scores for {len(pairs)} summaries.")
    best = {name: [0.0] * len(predictions) for name in _NAMES.values()}
    for kind, pair, f1 in found:
        column, owner = best[_NAMES[kind]], owners[int(pair) - 1]
        column[owner] = max(column[owner], float(f1))
    scores = {name: 100 * fmean(column) for name, column in best.items()}
    return scores | {"mean": fmean(scores.values())}


def _run_script(pairs: Sequence[tuple[_Text, _Text]]) -> str:
    """What the script prints. It numbers the pairs from 1."""
    paths = require_perl()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        shutil.copy(paths.ROUGE_SMART_COMMON_WORDS, folder)
        database = Path(paths.ROUGE_DB).name
        _perl(
            folder, paths.ROUGE_BUILD_DB_SCRIPT, paths.ROUGE_WORDNET_DIR, "smart_common_words.txt", database
        )
        for number, pair in enumerate(pairs):
            for side, summary in zip("pr", pair, strict=True):
                lines = "".join(" ".join(sentence.split()) + "\n" for sentence in summary)
                (folder / f"{side}{number}").write_bytes(lines.encode())
        (folder / "pairs").write_text("".join(f"p{n} r{n}\n" for n in range(len(pairs))))
        return _perl(folder, paths.ROUGE_EXEC, *_OPTIONS, "pairs")


def _perl(folder: Path, *arguments: str) -> str:
    done = subprocess.run(["perl", *arguments], cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RunError(f"Perl ROUGE failed: {done.stderr.strip()[-500:]}")
    return done.stdout


class Evaluation(TypedDict):
    """What `leadsum.evaluate` returns. Scores are means of F1 over the documents, from 0 to 100."""

    documents: int
    rouge1: float
    rouge2: float
    rougeLsum: float
    mean: float  # of those three
    words: float  # in a summary, as ROUGE counts them
    lead_overlap: NotRequired[float]  # the percentage of picked sentences that lie in the lead
    unread: NotRequired[int]  # sentences that the model did not read, if there are any
    left_out: NotRequired[int]  # documents that the model was trained on, if there are any
    unchecked: NotRequired[bool]  # true, if what the model was trained on is unknown


def score(
    produced: Sequence[SummaryText],
    wanted: Sequence[SummaryText],
    tokenizer: str,
    lead: int | None,
    perl: bool,
) -> Evaluation:
    """Score each summary against the best of its references. A pair with no reference is skipped and named.

    Args:
        produced: The summaries.
        wanted: Their references, in the same order.
        tokenizer: `english` or `unicode`.
        lead: The sentences in the lead, for `lead_overlap`. None means as many as each summary has.
        perl: Whether the ROUGE scores are to come from Perl ROUGE.
    """
    if perl and tokenizer != "english":
        raise InputError("Perl ROUGE reads English only. Leave out --perl, or pass --tokenizer english.")
    alternatives = [reference.alternatives for reference in wanted]
    scores = score_pairs(
        [summary.sentences for summary in produced],
        [reference.sentences for reference in wanted],
        tokenizer,
        alternatives if any(alternatives) else (),
    )
    has_reference = scores.counts[:, 4] > 0
    kept, blank = np.flatnonzero(has_reference).tolist(), np.flatnonzero(~has_reference).tolist()
    if not kept:
        raise InputError("There is nothing to score: no reference has a word in it, or no article has.")
    warn_of_skipped([{"id": wanted[i].id or f"number {i + 1}", "reason": "no reference"} for i in blank])
    produced = [produced[i] for i in kept]

    means = scores[has_reference].summary()
    if perl:
        means |= perl_scores([s.sentences for s in produced], [_with_words(wanted[i]) for i in kept])
    result = Evaluation(
        documents=len(kept),
        rouge1=means["rouge1"],
        rouge2=means["rouge2"],
        rougeLsum=means["rougeLsum"],
        mean=means["mean"],
        words=means["words"],
    )
    if (overlap := _lead_overlap(produced, lead)) is not None:
        result["lead_overlap"] = overlap
    return result


def _with_words(reference: SummaryText) -> list[Sequence[str]]:
    words = get_tokenizer("english").split
    return [one for one in (reference.sentences, *reference.alternatives) if any(map(words, one))]


def _lead_overlap(produced: Sequence[SummaryText], lead: int | None) -> float | None:
    """None unless every summary says where its sentences lie."""
    in_lead = picked = 0
    for summary in produced:
        if summary.indices is None and summary.sentences:
            return None
        indices = summary.indices or []
        in_lead += sum(index < (lead or len(indices)) for index in indices)
        picked += len(indices)
    return 100 * (in_lead / picked) if picked else None


def score_files(
    predictions: str | Path,
    references: str | Path,
    reading: ReadOptions,
    tokenizer: str,
    lead: int | None,
    perl: bool,
) -> Evaluation:
    """Line the files up and score them. The last three arguments are those of `score`."""
    produced, wanted = _paired(predictions, references, reading)
    if tokenizer == "auto":
        tokenizer = tokenizer_for([reference.sentences for reference in wanted])
    return score(produced, wanted, tokenizer, lead, perl)


def _paired(
    predictions: str | Path, references: str | Path, reading: ReadOptions
) -> tuple[list[SummaryText], list[SummaryText]]:
    """Two lists that run in step: by id where both files have ids, else by position."""
    if str(predictions) == str(references) == "-":
        raise InputError("Only one of the predictions and the references can come from standard input.")
    produced = read_summaries(_local(predictions), reading, role="prediction")
    wanted = read_summaries(_local(references), reading, role="reference")
    for path, summaries in ((predictions, produced), (references, wanted)):
        if not summaries:
            raise InputError(f"{path} holds no summaries.")
    if all(summary.id for summary in (*produced, *wanted)):
        return _by_id(produced, wanted, predictions, references), wanted
    shorter = min(len(produced), len(wanted))
    if any(summary.sentences for summary in (*produced[shorter:], *wanted[shorter:])):
        raise InputError(
            "There must be a prediction for each reference, but "
            f"{predictions} has {len(produced)} summaries and {references} has {len(wanted)}."
        )
    return produced[:shorter], wanted[:shorter]


def _local(path: str | Path) -> str:
    return localize(str(path)) if "://" in str(path) or str(path).startswith("~") else str(path)


def _by_id(
    produced: list[SummaryText], wanted: list[SummaryText], predictions: str | Path, references: str | Path
) -> list[SummaryText]:
    produced_ids, wanted_ids = [p.id for p in produced], [r.id for r in wanted]
    if produced_ids == wanted_ids:
        return produced
    for path, ids, other, other_ids in (
        (predictions, produced_ids, references, wanted_ids),
        (references, wanted_ids, predictions, produced_ids),
    ):
        counts = Counter(ids)
        if repeated := [name for name, count in counts.items() if count > 1]:
            raise InputError(f"The files are joined by id, but {path} repeats {_some(repeated)}.")
        if missing := [name for name in other_ids if name not in counts]:
            raise InputError(
                f"The files are joined by id, but {path} ({len(ids)} summaries) lacks {len(missing)} "
                f"of the {len(other_ids)} in {other}: {_some(missing)}."
            )
    by_id = dict(zip(produced_ids, produced, strict=True))
    return [by_id[name] for name in wanted_ids]


def _some(ids: Sequence[str | None]) -> str:
    named = ", ".join(map(repr, ids[:3]))
    return f"{named}, …" if len(ids) > 3 else named
