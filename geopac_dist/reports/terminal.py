"""Results as plain text for people. Nothing is wrapped or styled, so any of it can be pasted."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from geopac_dist._text import printable

if TYPE_CHECKING:
    import pandas as pd

    from geopac_dist.engine.run import FinishedRun, RunSummary
    from geopac_dist.study.plan import Plan
    from geopac_dist.tables import Table

_MAX_CELLS = 300
_MAX_VALUES = 12
_MAX_HOSTS = 20
_COUNTS = ("planned", "ok", "failed", "timeout", "skipped", "missing")


def print_dry_run(plan: "Plan", summary: "RunSummary") -> None:
    """Print a plan's axes, and how many of its trials are still to be computed."""
    if plan.payload.table:
        _print_data(plan.payload.table)
    if plan.search is None:
        _print_axes(plan.request.axes, plan.request.trials)
        planned = f"{summary.planned:,} trials planned"
    else:
        axes = {**plan.request.axes, "m": [f"searched, up to {plan.search.m_max:,}"]}
        _print_axes(axes, plan.search.max_trials, "at most, for each search")
        planned = f"{summary.planned:,} trials planned so far"
    print(
        f"{plan.manifest.name}: {planned}, {summary.reused:,} in the archive, {summary.left:,} to"
        " compute. Nothing was written."
    )


def print_run(plan: "Plan", run: "FinishedRun") -> None:
    """Print the error against m for each curve of the plan, and what the run did."""
    from geopac_dist.reports.summary import learning_curves, messages

    summary = run.summary
    if plan.payload.table:
        _print_data(plan.payload.table)
    if summary.findings is not None:
        _print_findings(summary.findings)
    elif plan.request.cells.sum() <= _MAX_CELLS:
        _print_curves(learning_curves(run.rows))
    else:
        print(f"Over {_MAX_CELLS} cells are too many to print. Open the snapshot with xarray.\n")
    _print_messages(messages(run.rows), tracebacks=False)
    print(
        f"{plan.manifest.name}: {summary.planned:,} trials planned, {summary.reused:,} reused,"
        f" {summary.computed:,} computed, {summary.failed:,} failed."
    )
    if summary.left:
        print(f"The time ran out with {summary.left:,} trials left. Run it again to go on.")
    print(f"Snapshot: {run.snapshot}")


def print_status(summary: Mapping[str, Any]) -> None:
    """One study's `status_of`."""
    from geopac_dist.study.manifest import describe_table

    print(f"{summary['study']} (seed {summary['seed']})")
    _print_axes(summary["axes"], summary["trials"])
    if summary["table"]:
        print(printable(f"Its data are {describe_table(summary['table'])}.") + "\n")
    counts = {**summary["learners"], "(all)": summary}
    rows = [[label, *(f"{row[key]:,}" for key in _COUNTS)] for label, row in counts.items()]
    print_table([["learner", *_COUNTS], *rows], text_columns=1)
    for name, metric in summary["metrics"].items():
        print(
            printable(f"metric_{name}, from {metric['use']}: {metric['values']:,} values.") + "\n"
        )
    for search in summary["searches"]:
        print(f"Searched with {_coordinates(search)}.\n")
    for mixed in summary["mixed_versions"]:
        versions = ", ".join(mixed["versions"])
        print(f"{mixed['kind']} {mixed['label']!r} has the accepted versions {versions}.\n")
    if summary["provenance"]:
        _print_provenance(summary["provenance"])
    _print_messages(summary["messages"], tracebacks=True)


def print_verified(report: Mapping[str, Any]) -> None:
    """One study's `verify`."""
    for sentence in report["damage"]:
        print(printable(sentence))
    print_conflicts(report["conflicts"])
    verdict = "DAMAGED" if report["damage"] else "sound"
    counts = "rows: {rows:,}, segments: {segments:,}, snapshots: {snapshots:,}".format_map(report)
    print(f"{report['study']} is {verdict} ({counts}).")


def print_conflicts(conflicts: Sequence[Mapping[str, Any]]) -> None:
    """The first few of the trials that have two results."""
    if conflicts:
        print(f"Trials with different results, of which the earliest counts: {len(conflicts):,}.")
    for conflict in conflicts[:_MAX_VALUES]:
        values = "; ".join(f"{name} is one of {seen}" for name, seen in conflict["values"].items())
        print(printable(f"  {_coordinates(conflict['trial'])}: {values}"))


def print_registries(registries: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """`describe_registries`."""
    for heading, entries in registries.items():
        print(heading.capitalize())
        rows = []
        for entry in entries:
            parameters = ", ".join(entry["parameters"])
            words = entry["summary"] + f" Takes {parameters}." * bool(parameters)
            words += f" From {entry['package']}." if "package" in entry else ""
            rows.append([entry["name"], words.strip()])
        print_table(rows, text_columns=2)


def _print_data(table: "Table") -> None:
    features, positives = ", ".join(_some(table.features)), int(table.positive.sum())
    classes = f"{table.classes[1]!r} (positive) in {positives:,} rows,"
    classes += f" {table.classes[0]!r} in {len(table.X) - positives:,}"
    print_table([["features", features], ["label", f"{table.label}: {classes}"]], text_columns=2)


def _print_findings(findings: Sequence[Mapping[str, Any]]) -> None:
    keys = ["problem", "learner", "d", "s", "eta", "eps", "delta"]
    rows = [[*keys, "m* from", "to", "the search"]]
    for found in findings[:_MAX_CELLS]:
        ends = [f"{found[key]:,.0f}" if found[key] else "inf" for key in ("m_low", "m_high")]
        rows.append([*(str(found[key]) for key in keys), *ends, found["stop"] or "unfinished"])
    print_table(rows, text_columns=len(keys))
    rest = f"These are the first {_MAX_CELLS}. " * (len(findings) > _MAX_CELLS)
    print(f"{rest}`geopac complexity` gives each estimate, and what to run next.\n")


def _print_curves(curves: "pd.DataFrame") -> None:
    keys = ["problem", "learner", "d", "s", "eta"]
    for (problem, learner, d, s, eta), curve in curves.groupby(keys, observed=True, sort=False):
        print(f"{learner} on {problem}, d = {d}, s = {s}, eta = {eta:g}")
        rows = [["m", "trials", "median error", "10%", "90%", "size", "fit (s)", "inexact"]]
        for cell in curve.itertuples():
            errors = [_number(error, ".3g") for error in (cell.median, cell.low, cell.high)]
            others = [_number(cell.planes, "g"), _number(cell.fit_seconds, ".3f")]
            rows.append([f"{cell.m:,}", f"{cell.ok:,}", *errors, *others, f"{cell.inexact:.0f}"])
        print_table(rows if curve["inexact"].any() else [row[:-1] for row in rows])


def _print_axes(axes: Mapping[str, Sequence[Any]], trials: int, note: str = "") -> None:
    rows = [[dim, ", ".join(_some(values))] for dim, values in axes.items()]
    print_table([*rows, ["trials", f"{trials:,} {note}"]], text_columns=2)


def _some(values: Sequence[Any]) -> list[str]:
    words = [str(value) for value in values]
    if len(words) > _MAX_VALUES:
        return [*words[:3], "...", f"{words[-1]} ({len(words):,} values)"]
    return words


def _print_messages(messages: Iterable[Mapping[str, Any]], *, tracebacks: bool) -> None:
    for item in messages:
        example = printable(_coordinates(item["example"]))
        print(f"{item['count']:,} {item['status']}, such as {example}:")
        text = item["traceback"] if tracebacks and item["traceback"] else item["message"]
        for line in text.splitlines():
            print("  " + printable(line))
        print()


def _print_provenance(entries: Sequence[Mapping[str, Any]]) -> None:
    rows = [["user", "host", "geopac_dist", "first (UTC)", "last (UTC)", "trials"]]
    for entry in entries[:_MAX_HOSTS]:
        names = [entry[key] or "?" for key in ("user", "host", "geopac_dist")]
        times = [entry[key][:16].replace("T", " ") for key in ("first", "last")]
        rows.append([*names, *times, f"{entry['trials']:,}"])
    if rest := entries[_MAX_HOSTS:]:
        trials = sum(entry["trials"] for entry in rest)
        rows.append([f"({len(rest):,} more; see --json)", "", "", "", "", f"{trials:,}"])
    print_table(rows, text_columns=5)


def _coordinates(trial: Mapping[str, Any]) -> str:
    return ", ".join(f"{dim} = {value}" for dim, value in trial.items())


def print_table(rows: Sequence[Sequence[str]], text_columns: int = 0) -> None:
    """Aligned columns, of which the first `text_columns` are flush left."""
    rows = [[printable(text) for text in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padding = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        cells = [
            text + pad if column < text_columns else pad + text
            for column, (text, pad) in enumerate(zip(row, padding, strict=True))
        ]
        print(("  " + "  ".join(cells)).rstrip())
    print()


def _number(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)
