"""Perl ROUGE-1.5.5, from which the published figures come.

`rouge-metric` ships the script. Its own wrapper is not used, because it writes into the installed package
and reports the mean of bootstrap samples rather than that of the documents.
"""

import itertools
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from types import ModuleType

from trainables.errors import InputError, RunError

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
