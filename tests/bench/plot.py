#!/usr/bin/python3
"""Draws the manual's plots from its own tables, so that each figure stands once. Needs python3-matplotlib."""

from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[2] / "docs"


def read_table(page: str, after: str) -> tuple[list[str], dict[str, list[str]]]:
    """The column names and the rows of the first table that follows the text `after`."""
    text = (DOCS / page).read_text().partition(after)[2]
    lines = text[text.index("\n|") + 1 :].partition("\n\n")[0].splitlines()
    head, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    return head[1:], {row[0]: row[1:] for row in rows}


def number(cell: str) -> float:
    return float(cell.replace(",", "") or "nan")


def plot_proxies() -> plt.Figure:
    columns, rows = read_table("performance.md", "## Against other proxies")
    figure, panel = plt.subplots(figsize=(10, 5.5), layout="constrained")
    for index, name in enumerate(columns[2:], 2):
        ratios = [number(row[index]) / number(row[0]) for row in rows.values()]
        panel.semilogx(ratios, list(rows), "osD^v<>P"[index % 8], label=name, alpha=0.8)
    panel.axvline(1, color="black")
    ticks = [0.5, 0.7, 1, 1.5, 2, 3, 5, 10, 20]
    panel.set_xticks(ticks, map(str, ticks))
    panel.set_xlabel(f"Cost as a multiple of {columns[0]}'s")
    panel.minorticks_off()
    panel.invert_yaxis()
    panel.grid(alpha=0.3)
    panel.legend(loc="upper right", fontsize="small")
    return figure


def plot_record_sizing() -> plt.Figure:
    figure, panels = plt.subplots(1, 2, figsize=(10, 3.8), sharex=True, sharey=True, layout="constrained")
    for panel, title in zip(panels, ["CUBIC, no loss", "CUBIC, 2% loss"], strict=True):
        modes, rows = read_table("record-sizing.md", title + ":")
        for index, mode in enumerate(modes):
            medians = [number(row[index].partition("/")[0]) for row in rows.values()]
            panel.barh([n + 0.16 * (index - 2) for n in range(len(rows))], medians, 0.16, label=mode)
        panel.set_yticks(range(len(rows)), rows)
        panel.set(title=title, xlabel="Median ms until it can be decrypted")
    panels[0].invert_yaxis()
    panels[0].legend(fontsize="small")
    return figure


if __name__ == "__main__":
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "twostep"}
    plot_proxies().savefig(DOCS / "proxies.svg", metadata={"Date": None})
    plot_record_sizing().savefig(DOCS / "record-sizing.svg", metadata={"Date": None})
