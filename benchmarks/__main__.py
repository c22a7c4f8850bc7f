"""python -m benchmarks [GROUP…] [--data PATH] [--repeats N]"""

import argparse
import importlib
import json
import os
import sys
import tempfile
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.harness import Bench, Row

GROUPS = (
    "scoring", "training", "summarizing", "serving", "coverage", "length", "trial_cost", "parallelism",
    "regret", "scale", "gpu",
)  # fmt: skip
RESULTS = Path(__file__).with_name("results.json")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"of {', '.join(GROUPS)}; by default all")
    parser.add_argument(
        "--data", type=Path, default=Path("../shared/data/cnndm"), help="CNN/Daily Mail, as JSON lines"
    )
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--prepared", type=Path, help="keep the prepared corpus here, between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.groups) - set(GROUPS):
        parser.error(f"no such group: {', '.join(unknown)}")
    if not arguments.data.is_dir():
        parser.error(f"{arguments.data} is not a folder of train, validation and test files: pass --data")
    os.environ["OMP_NUM_THREADS"] = "1"
    if not arguments.groups:
        RESULTS.unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix="leadsum-bench-") as scratch:
        prepared = (arguments.prepared or Path(scratch, "prepared")).resolve()
        bench = Bench(arguments.data.resolve(), prepared, Path(scratch), arguments.repeats)
        for group in arguments.groups or GROUPS:
            for row in importlib.import_module(f"benchmarks.{group}").measure(bench):
                print(f"{row.name}: {row.ratio:.3g} ({row.detail})", file=sys.stderr)
                _save(row)
    _print(json.loads(RESULTS.read_text()))


def _save(row: Row) -> None:
    """Rows of groups that are not run stay."""
    rows = {old["name"]: old for old in json.loads(RESULTS.read_text())} if RESULTS.exists() else {}
    RESULTS.write_text(json.dumps(list((rows | {row.name: row.record()}).values()), indent=1))


def _print(rows: list[dict]) -> None:
    table = Table("Work", "Ratio", "Spread", "Target", "Met", "Measured", box=box.SIMPLE_HEAD)
    for row in rows:
        spread = f"{min(row['ratios']):.3g} to {max(row['ratios']):.3g}" if len(row["ratios"]) > 1 else ""
        target = f"{'≤' if row['at_most'] else '≥'} {row['target']:g}"
        table.add_row(
            row["name"], f"{row['ratio']:.3g}", spread, target, "yes" if row["met"] else "NO", row["detail"]
        )
    Console(markup=False, width=None if sys.stdout.isatty() else 170).print(table)


if __name__ == "__main__":
    main()
