import argparse
import contextlib
import fnmatch
import json
import signal
import sys
import traceback
from pathlib import Path

from . import goals, mariadb, report, wide
from .lab import Lab

GOALS = goals.JOBS | mariadb.JOBS
JOBS = GOALS | wide.JOBS


def parse_options():
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description="Times redferry, through MinIO and SQS with default settings, beside its peers."
        " Prints a Markdown table of medians. Every run of ours is compared with the source.")
    parser.add_argument("jobs", nargs="*", metavar="JOB", default=list(GOALS),
                        help="names or patterns, such as 'cdc-*' or 'wide-*-tiny'"
                        " (default: every job that has a goal)")
    parser.add_argument("--list", action="store_true", help="print the jobs' names")
    parser.add_argument("--scale", type=float, default=1, help="multiplies each workload's size")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each contender (default 3)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--delay", type=float, default=0, metavar="MS",
                        help="added to each round trip to S3, SQS and the databases")
    parser.add_argument("--peers", default="*", metavar="PATTERN",
                        help="which peers to run; 'none' runs redferry alone")
    parser.add_argument("--under", default="", metavar="COMMAND",
                        help="a launcher for the timed programs, such as a profiler;"
                        " {side} becomes export or import")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write every run here")
    parser.add_argument("--keep", action="store_true", help="keep the programs' logs")
    options = parser.parse_args()
    for pattern in options.jobs:
        if not fnmatch.filter(JOBS, pattern):
            parser.error(f"no job matches {pattern}; see --list")
    return options


def main():
    options = parse_options()
    if options.list:
        print("\n".join(JOBS))
        return 0
    stopped = []  # cleaning up after the signal can raise an error in its place
    signal.signal(signal.SIGTERM, lambda *_: stopped.append(True) or sys.exit(1))
    names = dict.fromkeys(name for pattern in options.jobs
                          for name in fnmatch.filter(JOBS, pattern))
    results, failed = {}, []
    with contextlib.closing(Lab(options)) as lab:
        setting = report.setting(lab)
        for name in names:
            try:
                with lab.job(name):
                    results[name] = JOBS[name](lab)
            except Exception:
                traceback.print_exc()
                failed.append(name)
            if stopped:
                break
    print(report.markdown(setting, results))
    if options.json:
        options.json.write_text(json.dumps(report.as_json(setting, results), indent=1) + "\n")
    if failed:
        print("FAILED:", *failed, file=sys.stderr)
    return 1 if failed else 0


sys.exit(main())
