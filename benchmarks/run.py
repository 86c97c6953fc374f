"""Measures everything, and writes the figures page's tables and chart: `make bench`. Linux only."""

import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import automations
import judging
import keeping
import launching
import matplotlib.pyplot as plt
import monitoring
import passing
import scale
import serving
import tools
import upgrading
import waiting
import wrapping
from uv import find_uv_bin

import javascript

ROOT = Path(__file__).parents[1]
OUTPUT = ROOT / "docs/figures"
LAPS = 100
NAMES = {"floor": "Floor", "ours": "This SDK", "incumbent": "First-party SDK"}


def install(folder: Path, requirement: object) -> Path:
    uv = [find_uv_bin(), "--quiet"]
    subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
    options = ["--compile-bytecode", "--python", folder]
    subprocess.run([*uv, "pip", "install", *options, str(requirement)], check=True)
    return folder / "bin/python"


def tables(rounds: dict, more: dict) -> str:
    def timed(result: dict) -> str:
        return f"{result['ms']:.0f} ms ({result['ratio']:.2f}x)"

    def sized(result: dict) -> str:
        return f"{result['ratio']:.2f}x, in {result['mib']:.0f} MiB"

    def with_memory(result: dict) -> str:
        return timed(result) + (f", in {result['mb']:.0f} MB" if "mb" in result else "")

    def row(title: str, cells) -> str:
        return f"| {title} | {' | '.join(cells)} |"

    commands, launched, large = more["tools"], more["launching"], more["scale"]
    passed, waits = more["passing"], more["waiting"]
    judged, upgraded = more["judging"], more["upgrading"]
    kept = f"{more['keeping']['added']:.0f} ms"
    ratios = {
        "A million finished keys, against an empty ledger": large["keys"],
        "A million rows of history, against an empty ledger": large["history"],
        "100,000 queued items, against one": large["queue"],
        "A source of 100,000 finished keys, against one hand-written SELECT a key": large["long"],
    }
    lines = [
        row("Work", NAMES.values()),
        "|---|--:|--:|--:|",
        row("A round of one poll", (timed(rounds["one"][name]) for name in NAMES)),
        row("The same with `key=`", ["", timed(rounds["one"]["keyed"]), ""]),
        row("A round of 10,000 polls", (timed(rounds["many"][name]) for name in NAMES)),
        row("Through `uvx`", ["", timed(launched["ours"]), timed(launched["incumbent"])]),
        row("Peak memory", (f"{rounds['mib'][name]:.1f} MiB" for name in NAMES)),
        "",
        "| A keyed round at scale | Ratio |",
        "|---|--:|",
        *(row(title, [f"{ratio:.2f}x"]) for title, ratio in ratios.items()),
        row("50,000 items queued behind one lock, against 1,000", [sized(waits["lock"])]),
        row("The first round after retrying 100,000 keys, against 1,000", [sized(waits["retry"])]),
        "",
        "| An idle round | CPU time |",
        "|---|--:|",
        *(row(f"With {n} automations", [f"{ms:.0f} ms"]) for n, ms in more["automations"].items()),
        "",
        "| Under the bare host | CPU time |",
        "|---|--:|",
        row("Looking at the host, added to `validate`", [f"{judged['validate']:.0f} ms"]),
        row("A task with a key, the host and git included", [f"{judged['task']:.0f} ms"]),
        row("Of that, its verdict and its kept work", [f"{judged['added']:.0f} ms"]),
        "",
        "| With a million tasks and attempts, against 1,000 | CPU time |",
        "|---|--:|",
        *(row(title, [with_memory(result)]) for title, result in more["monitoring"].items()),
        "",
        "| A round in other languages | CPU time |",
        "|---|--:|",
        row("The JavaScript SDK, against a hand-written script", [timed(more["node"]["ours"])]),
        row("The floor behind `wrap`, against the floor", [timed(more["wrap"]["wrapped"])]),
        row("The same with `task_key`", [timed(more["wrap"]["keyed"])]),
        "",
        "| The launcher, with the dearest agent and ten secrets | Result |",
        "|---|--:|",
        row("CPU for each MB of output, with files of 30 KB in it", [f"{passed['ms']:.1f} ms"]),
        row("The same, with only the smallest events", [f"{passed['dense']:.0f} ms"]),
        row("CPU added to a task with 1 MB of output", [f"{passed['task']:.0f} ms"]),
        row("Reading that and keeping the work among 10,000 files, beyond git's scan", [kept]),
        row("Peak memory with 41 MB of output", [f"{passed['mib']:.0f} MiB"]),
        row("Peak memory with a line of 100 MB", [f"{passed['huge']:.0f} MiB"]),
        "",
        "| The tools | Result |",
        "|---|--:|",
        row("`manifest check` on 1,000 files", [f"{commands['1,000']:.2f} s"]),
        row("`manifest check` on 10,000 files", [f"{commands['10,000']:.2f} s"]),
        row("`conformance --hooks --strict examples/hello`", [f"{commands['hello']:.2f} s"]),
        row("`ledger upgrade` with a million tasks and attempts", [f"{upgraded['seconds']:.0f} s"]),
        row("The harness's peak memory under floods", [f"{commands['hostile']:.0f} MiB"]),
        "",
        f"Measured on {platform.system()} {platform.machine()} with {os.cpu_count()} cores and "
        f"Python {platform.python_version()}.",
    ]
    return "\n".join(lines) + "\n"


def draw(rounds: dict, file: Path) -> None:
    grey = "#808080"  # legible on a light page and on a dark one
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "text.color": grey})
    figure, panels = plt.subplots(2, figsize=(5.5, 3.4), sharex=True, layout="constrained")
    titles = {"one": "One poll", "many": "10,000 polls"}
    for panel, (name, title) in zip(panels, titles.items(), strict=True):
        ratios = [rounds[name][entrant]["ratio"] for entrant in NAMES]
        bars = panel.barh(list(NAMES.values()), ratios, color=["#9e9e9e", "#00897b", "#ef6c00"])
        panel.bar_label(bars, fmt="%.2fx", padding=4)
        panel.set_title(f"{title}: CPU time against the floor", loc="left", fontsize=11)
        panel.set(xticks=[], xmargin=0.15, frame_on=False)
        panel.tick_params(length=0, labelcolor=grey)
        panel.invert_yaxis()
    figure.savefig(file, transparent=True, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        ours = install(folder / "ours", ROOT)
        incumbent = install(folder / "incumbent", "curupira-sdk==0.1.0")
        rounds = serving.measure(ours, incumbent, folder, LAPS)
        more = {
            "launching": launching.measure(folder, LAPS // 2),
            "scale": scale.measure(ours, folder, LAPS // 2),
            "monitoring": monitoring.measure(ours, folder, 5),
            "automations": automations.measure(ours, folder, LAPS // 10),
            "judging": judging.measure(ours, folder, LAPS // 10),
            "upgrading": upgrading.measure(ours, folder),
            "node": javascript.measure(folder, LAPS),
            "wrap": wrapping.measure(ours, folder, LAPS // 2),
            "passing": passing.measure(ours, folder),
            "keeping": keeping.measure(folder, 7),
            "waiting": waiting.measure(ours, folder, LAPS // 4),
            "tools": tools.measure(ours, folder),
        }
        text = tables(rounds, more)
    (OUTPUT / "results.txt").write_text(text)
    draw(rounds, OUTPUT / "chart.svg")
    print(text)
