"""Times serrate beside its peers in one process. A run with no filter updates the book."""

import argparse
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import torch

import batches
import report
from timing import Row, Timing, measure

# Each is a module of `rows`, with a function `rows(batches, sweep)` that yields `Row`s.
MODULES = ["bucketize", "permute", "scan", "select", "jagged", "pool", "end_to_end"]
RESULTS = Path(__file__).parents[2] / "book/src/performance"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cargo xtask compare", description=__doc__)
    parser.add_argument("modules", nargs="*", help=f"time only these of: {', '.join(MODULES)}")
    parser.add_argument("--batch", default="", help="build only the batches that match this regex")
    parser.add_argument("--only", default="", help="time only the rows that match this regex")
    parser.add_argument("--threads", type=int, help="default: all; in a sweep, all and then one")
    parser.add_argument("--sweep", action="store_true", help="use shapes that nothing is tuned for")
    options = parser.parse_args()
    if unknown := set(options.modules) - set(MODULES):
        parser.error(f"no rows called {', '.join(unknown)}; there are {', '.join(MODULES)}")
    return options


def chosen(options: argparse.Namespace) -> Iterator[Row]:
    for name in options.modules or MODULES:
        torch.manual_seed(3)
        recipes = batches.sweep() if options.sweep else batches.standard()
        built = (recipe.build() for recipe in recipes if re.search(options.batch, recipe.name))
        for row in import_module(f"rows.{name}").rows(built, options.sweep):
            if re.search(options.only, f"{row.family} {row.label}"):
                yield row


def main() -> None:
    options = parse()
    warnings.filterwarnings("ignore", message=".*quantized tensor creation functions")
    import_module("fbgemm_gpu")
    import_module("serrate.torch")
    most = options.threads or torch.get_num_threads()
    counts = [most, 1] if options.sweep and not options.threads and most > 1 else [most]

    timings: list[Timing] = []
    print(f"{'':56}{'peer µs':>12}{'serrate µs':>12}{'copy µs':>12}{'speed-up':>10}")
    for row in chosen(options):
        for threads in counts:
            torch.set_num_threads(threads)
            timing = measure(row, rounds=3 if options.sweep else 7)
            if threads != most:
                timing = replace(timing, family=f"{timing.family}, 1 thread")
            timings.append(timing)
            micros = "".join(f"{s * 1e6:12.1f}" for s in (timing.peer, timing.ours, timing.copy))
            print(f"{f'{timing.family} {row.label}':56}{micros}{timing.speedup:9.2f}x", flush=True)
        torch.set_num_threads(most)
    if not timings:
        raise SystemExit("no row matches")

    print(f"\n{report.summary(timings)}")
    if options.sweep:
        print(f"Least speed-up:\n{report.weakest(timings, 15)}")
        print(f"Furthest from a copy:\n{report.furthest(timings, 15)}")
    filters = options.modules, options.batch, options.only, options.threads
    if not any(filters) and "SERRATE_SIMD" not in os.environ:
        report.write(timings, RESULTS, sweep=options.sweep)
        print(f"Wrote {RESULTS}")


if __name__ == "__main__":
    main()
