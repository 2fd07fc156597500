"""The GPU benchmark's rows, as tables and as a plot."""

from collections.abc import Mapping, Sequence
from math import nan
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from measuring import print_heading, print_row

Row = dict[str, Any]
Groups = Mapping[str, Sequence[Row]]


def has_failed(row: Row) -> bool:
    ours = (each for each in row["contenders"] if each["name"].startswith("xgpu"))
    return any("error" in each for each in (row, *ours))


def columns_of(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(each["name"] for row in rows for each in row["contenders"]))


def rates_in(row: Row) -> dict[str, float]:
    """In the row's unit, by column."""
    fastest = (each for each in row["contenders"] if each.get("is_fastest_variant"))
    return {each["name"]: row["operations"] / each["seconds"] / 1e12 for each in fastest}


def ratios(rows: Sequence[Row], ours: str, theirs: str) -> list[float]:
    """For the rows in which both have run."""
    return [x[ours] / x[theirs] for x in map(rates_in, rows) if ours in x and theirs in x]


def print_tables(groups: Groups, gpu: str) -> None:
    """The errors come first, so that a long log ends with the figures."""
    for row in (row for rows in groups.values() for row in rows):
        for each in (each for each in (row, *row["contenders"]) if "error" in each):
            who = "" if each is row else f", {each['name']} {each['variant']}".rstrip()
            print(f"{row['name']}{who}: {each['error'].splitlines()[0]}")
    for group, rows in groups.items():
        ours, *peers = columns = columns_of(rows) or ["xgpu"]
        heading = (
            f"{group}: {rows[0]['unit']} on the {gpu}. Each result was checked before it was timed."
        )
        print_heading(heading, "Case", *columns, *(f"{ours} over {each}" for each in peers))
        for row in rows:
            rates = rates_in(row)
            figures = (f"{rates[each]:.1f}" if each in rates else "none" for each in columns)
            print_row(row["name"], *figures, *(_mean([row], ours, each) for each in peers))
        if peers:
            means = (_mean(rows, ours, each) for each in peers)
            print_row("Geometric mean", *[""] * len(columns), *means)
    rows = [row for each in groups.values() for row in each]
    print()
    for peer in columns_of(rows) if len(groups) > 1 else ():
        if peer != "xgpu" and (count := len(ratios(rows, "xgpu", peer))):
            print(f"xgpu over {peer}, geometric mean of {count} cases: {_mean(rows, 'xgpu', peer)}")


def _mean(rows: Sequence[Row], ours: str, theirs: str) -> str:
    return f"{geometric_mean(found):.1%}" if (found := ratios(rows, ours, theirs)) else ""


def plot(groups: Groups, gpu: str, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.6 * len(groups)), layout="constrained")
    figure.suptitle(gpu)
    colours = columns_of([row for rows in groups.values() for row in rows])
    for number, (group, rows) in enumerate(groups.items(), 1):
        axes, columns = figure.add_subplot(len(groups), 1, number), columns_of(rows)
        for place, column in enumerate(columns):
            width = 0.8 / len(columns)
            places = [at + width * (place + 0.5) - 0.4 for at in range(len(rows))]
            rates = [rates_in(row).get(column, nan) for row in rows]
            axes.bar(places, rates, width, label=column, color=f"C{colours.index(column)}")
        axes.set_xticks(range(len(rows)), [row["name"].replace(", ", "\n") for row in rows], size=8)
        axes.set(title=group, ylabel=rows[0]["unit"])
        if columns:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(file, dpi=120)
