"""Draw docs/speed.svg from the CPU tables in docs/performance.md. It needs Matplotlib."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
TITLES = {"Workload": "The twelve workloads", "From other fields": "Kernels from other fields"}


def speed_ups(page, heading):
    rows = page.split(f"\n| {heading} |")[1].split("\n\n")[0]
    return sorted((float(ratio), name) for name, ratio in re.findall(r"(?m)^\| (\w+) \|.*? ([\d.]+)x \|", rows))


def main():
    page = (DOCS / "performance.md").read_text(encoding="utf-8")
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "", "font.size": 9}
    figure, panels = plt.subplots(1, len(TITLES), figsize=(9, 3.8), sharex=True, layout="constrained")
    for panel, (heading, title) in zip(panels, TITLES.items(), strict=True):
        ratios, names = zip(*speed_ups(page, heading), strict=True)
        bars = panel.barh(names, [ratio - 1 for ratio in ratios], left=1, height=0.6, color="#2a6fb0")
        panel.bar_label(bars, [f"{ratio:.1f}x" for ratio in ratios], padding=3)
        panel.axvline(1, color="#555555", linewidth=0.8)
        panel.set(title=title, xscale="log", xlim=(0.55, 160))
        panel.set_xticks([1, 4, 16, 64], ["1x", "4x", "16x", "64x"])
        panel.minorticks_off()
        panel.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("Speed-up over the better of Intel's runtime and PoCL", fontsize=9)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
