"""python -m tests.simulation [--seeds N] [--seed S] [--jobs J]"""

import gc
import os
import sys
import time
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from .plan import TRAITS, choose
from .repeats import REASONS
from .search import run, shrink


def outcome(seed, without):
    try:
        result = run(choose(seed, without))
    except Exception as error:
        error.add_note(f"in seed {seed}")
        raise
    return seed, result.violation and str(result.violation), result.reasons, result.agents


def main():
    parser = ArgumentParser(prog="python -m tests.simulation", description="Simulate delivery.")
    parser.add_argument("--seeds", type=int, default=300, metavar="N", help="how many to run")
    parser.add_argument("--first", type=int, default=0, metavar="S", help="the seed to begin at")
    parser.add_argument("--seed", type=int, metavar="S", help="run only this one, with its trace")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="J", help="processes")
    parser.add_argument(
        "--without", nargs="+", default=[], choices=TRAITS, metavar="TRAIT", help="as in plan.py"
    )
    args = parser.parse_args()
    if args.seed is not None:
        return show(args.seed, args.without)

    gc.freeze()  # or each full collection would walk all that has been imported
    gc.set_threshold(20_000)
    began, failed, reasons, agents = time.monotonic(), [], Counter(), 0
    seeds = range(args.first, args.first + args.seeds)
    with ProcessPoolExecutor(args.jobs) as pool:
        each = partial(pool.map, chunksize=20) if args.jobs > 1 else map
        outcomes = each(partial(outcome, without=args.without), seeds)
        for seed, violation, used, started in outcomes:
            reasons, agents = reasons + used, agents + started
            if violation:
                failed.append(seed)
                print(f"seed {seed}: {violation}", flush=True)
    if failed:
        show(failed[0], args.without)
    print(f"\n{agents:,} agents ran. Repeats that only one reason explains:")
    for reason in REASONS:
        print(f"{reasons[reason]:8,}  {reason}")
    seconds = time.monotonic() - began
    print(
        f"{len(seeds) - len(failed):,} seeds passed and {len(failed):,} failed in {seconds:.0f} s."
    )
    return bool(failed)


def show(seed, without):
    result = run(choose(seed, without))
    print(shrink(result) if result.violation else result)
    return bool(result.violation)


if __name__ == "__main__":
    sys.exit(main())
