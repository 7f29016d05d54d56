"""Times each stage beside the installed peers, and writes the tables of docs/benchmarks.md."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.speed.inputs import Inputs
from benchmarks.speed.page import PAGE, update_page
from benchmarks.speed.stages import STAGES
from benchmarks.speed.tables import TABLES
from benchmarks.speed.timing import Stopwatch


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", nargs="+", choices=STAGES, default=list(STAGES))
    parser.add_argument("--patient", action="store_true", help="also run peers that take minutes")
    parser.add_argument("--page", type=Path, default=PAGE)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        watch = Stopwatch(Inputs(Path(folder)), options.patient)
        for name in options.tables:
            table = TABLES[name]
            print(f"\n{table.header}", flush=True)
            for stage in options.rows:
                for row in table.rows(STAGES[stage], watch):
                    line = f"| {' | '.join(row)} |"
                    print(line, flush=True)
                    update_page(options.page, name, table.header, line)


if __name__ == "__main__":
    main()
