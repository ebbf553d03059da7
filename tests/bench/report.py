"""Results as a Markdown table and as JSON."""

import dataclasses
import os
import re
import statistics
from pathlib import Path

from .lab import OURS

MEMORY_GOAL = 256 << 20
HEADINGS = ["Job", "Contender", "Seconds", "Range", "Own CPU", "All CPU", "Peak MB",
            "Ratio to ours", "Goal"]


def setting(lab):
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {"processor": processor[1] if processor else os.uname().machine,
            "cores": len(os.sched_getaffinity(0)),
            "postgresql": lab.source_cluster.admin.value("SHOW server_version").split()[0],
            "scale": lab.options.scale, "rounds": lab.options.rounds, "seed": lab.options.seed,
            "delay_ms": lab.options.delay}


def summary(contender, ours):
    def median(of, field):
        return statistics.median(getattr(run, field) for run in of.runs)
    result = {field: median(contender, field)
              for field in ("seconds", "cpu_seconds", "machine_cpu_seconds")}
    return result | {"peak_memory": max(run.peak_memory for run in contender.runs),
                     "ratio": result["seconds"] / median(ours, "seconds"), "goal": contender.goal}


def verdict(contender, figures):
    if contender.name == OURS:
        return "256 MB: missed" if figures["peak_memory"] > MEMORY_GOAL else ""
    if contender.goal is None:
        return ""
    return f"{contender.goal:g}×: {'met' if figures['ratio'] >= contender.goal else 'missed'}"


def row(job, contender, ours):
    figures = summary(contender, ours)
    times = [run.seconds for run in contender.runs]
    return [job if contender is ours else "", contender.name, f"{figures['seconds']:.2f}",
            f"{min(times):.2f}–{max(times):.2f}",
            *(f"{figures[field]:.1f}" if figures[field] else ""
              for field in ("cpu_seconds", "machine_cpu_seconds")),
            str(figures["peak_memory"] >> 20 or ""),
            "" if contender is ours else f"{figures['ratio']:.2f}×", verdict(contender, figures)]


def markdown(setting, results):
    rows = [HEADINGS, ["---"] * 2 + ["--:"] * 6 + ["---"]]
    rows += [row(job, contender, contenders[0])
             for job, contenders in results.items() for contender in contenders]
    return "\n".join([", ".join(f"{name}: {value}" for name, value in setting.items()), "",
                      *(f"| {' | '.join(cells)} |" for cells in rows)])


def as_json(setting, results):
    return {"format": 1, "setting": setting, "jobs": {
        job: {contender.name: summary(contender, contenders[0])
              | {"runs": [dataclasses.asdict(run) for run in contender.runs]}
              for contender in contenders}
        for job, contenders in results.items()}}
