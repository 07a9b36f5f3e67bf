"""What all benchmarks share: where the recordings are, and Markdown tables."""

import os
import sys
from pathlib import Path


def data_folder():
    folder = os.environ.get("SPALLWATCH_DATA")
    return Path(folder or sys.exit("Set SPALLWATCH_DATA to the folder of real recordings."))


def print_table(titles, rows):
    """Each row is printed as it comes, as a long run may be cut short."""
    print("", _row(titles), "|---" * len(titles) + "|", sep="\n", flush=True)
    for cells in rows:
        print(_row(cells), flush=True)


def run_parts(*parts):
    """Those that the command line names, or all."""
    by_name = {part.__name__: part for part in parts}
    if set(sys.argv[1:]) - set(by_name):
        sys.exit(f"The parts are: {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def _row(cells):
    return f"| {' | '.join('-' if cell is None else str(cell) for cell in cells)} |"
