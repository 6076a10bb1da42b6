"""Results as plain text for people. Nothing is wrapped or styled, so any of it can be pasted.

Quick commands import this module, so it imports nothing heavy at its top.
"""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich.cells import cell_len

from geopac_dist._text import plural, printable, printable_lines
from geopac_dist.study.keys import CURVE_DIMS

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from geopac_dist.engine.run import FinishedRun, RunSummary
    from geopac_dist.study.plan import Plan
    from geopac_dist.tables import Table

_MAX_CELLS = 300
_MAX_ANSWERS = 1000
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
    from geopac_dist.reports.summary import messages

    summary = run.summary
    if plan.payload.table:
        _print_data(plan.payload.table)
    if summary.findings is not None:
        _print_findings(summary.findings)
    elif plan.request.cells.sum() <= _MAX_CELLS:
        _print_curves(run.rows)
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
    """Print what `status_of` gives for one study."""
    from geopac_dist.study.manifest import describe_table

    print(f"{summary['study']} (seed {summary['seed']})")
    _print_axes(summary["axes"], summary["trials"])
    if summary["table"]:
        print(printable(f"Its data are {describe_table(summary['table'])}.") + "\n")
    counts = {**summary["learners"], "(all)": summary}
    rows = [[label, *(f"{row[key]:,}" for key in _COUNTS)] for label, row in counts.items()]
    print_table([["learner", *_COUNTS], *rows], text_columns=1)
    for name, metric in summary["metrics"].items():
        print(printable(f"metric_{name}, from {metric['use']}: {metric['values']:,} values."))
        print()
    for search in summary["searches"]:
        print(f"Searched with {_coordinates(search)}.\n")
    for mixed in summary["mixed_versions"]:
        versions = ", ".join(mixed["versions"])
        print(f"{mixed['kind']} {mixed['label']!r} has the accepted versions {versions}.\n")
    if summary["provenance"]:
        _print_provenance(summary["provenance"])
    _print_messages(summary["messages"], tracebacks=True)


def print_verified(report: Mapping[str, Any]) -> None:
    """Print what `verify` found in one study."""
    for sentence in report["damage"]:
        print(printable(sentence))
    print_conflicts(report["conflicts"])
    verdict = "DAMAGED" if report["damage"] else "sound"
    counts = "rows: {rows:,}, segments: {segments:,}, snapshots: {snapshots:,}".format_map(report)
    print(f"{report['study']} is {verdict} ({counts}).")


def print_conflicts(conflicts: Sequence[Mapping[str, Any]]) -> None:
    """Print the first few of the trials that have two results."""
    if conflicts:
        print(f"Trials with different results, of which the earliest counts: {len(conflicts):,}.")
    for conflict in conflicts[:_MAX_VALUES]:
        values = "; ".join(f"{name} is one of {seen}" for name, seen in conflict["values"].items())
        print(printable(f"  {_coordinates(conflict['trial'])}: {values}"))


def print_answers(study: str, answers: "xr.Dataset") -> None:
    """Print a `sample_complexity` as a table, with its advice in footnotes."""
    from geopac_dist.estimates import listing
    from geopac_dist.reports.summary import answer_table

    table = answer_table(answers, _MAX_ANSWERS)
    rows, keys, notes = table["rows"], table["varying"], table["notes"]
    if not rows:
        print(f"{study}: no trial has been run here yet.")
        return
    counts = {"n_trials": "trials"}
    if "worst_problem" in answers:
        keys.append("worst_problem")
        counts = {"n_problems": "problems run"} | counts
    if table["unknown"]:
        counts["n_unknown"] = "unknown"
    interval = f"{100 * answers.attrs['confidence']:g}% interval"
    lines = [[*keys, "m*", interval, *counts.values(), "note" if notes else ""]]
    for row in rows:
        note = "" if row["monotone"] else "not monotone "
        if row["advice"]:
            note += f"[{notes[row['advice']]}]"
        values = [listing.format_value(row[key]) for key in keys]
        numbers = [listing.format_count(row[name]) for name in counts]
        lines.append([*values, *listing.format_answer(row), *numbers, note])
    print(f"{study}: {listing.format_coords(table['shared'])}" if table["shared"] else study)
    print_table(lines, text_columns=len(keys))
    if table["guesses"]:
        print("A question mark is a guess: the trials do not yet show that the goal is met.")
    for advice, number in notes.items():
        print(f"[{number}] {advice}")
    if (total := table["total"]) > len(rows):
        print(f"These are the first {len(rows):,} of {total:,} rows. Use --where or --json.")


def print_registries(registries: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """Print what `describe_registries` gives: each built-in or installed component, by kind."""
    for heading, entries in registries.items():
        print(heading.capitalize())
        rows = []
        for entry in entries:
            about = entry["summary"]
            if entry["parameters"]:
                about += f" Takes {', '.join(entry['parameters'])}."
            if "package" in entry:
                about += f" From {entry['package']}."
            rows.append([entry["name"], about.strip()])
        print_table(rows, text_columns=2)


def describe_label(table: "Table") -> str:
    """Return the name of a table's label, and the number of rows in each of its classes."""
    negative, positive = table.classes
    n_positive = int(table.positive.sum())
    return (
        f"{table.label}: {positive!r} (positive) in {plural(n_positive, 'row')},"
        f" {negative!r} in {len(table.X) - n_positive:,}"
    )


def _print_data(table: "Table") -> None:
    rows = [["features", _abridged(table.features)], ["label", describe_label(table)]]
    print_table(rows, text_columns=2)


def _print_findings(findings: Sequence[Mapping[str, Any]]) -> None:
    keys = [*CURVE_DIMS, "eps", "delta"]
    rows = [[*keys, "m* from", "to", "the search"]]
    for found in findings[:_MAX_CELLS]:
        ends = [f"{found[key]:,.0f}" if found[key] else "inf" for key in ("m_low", "m_high")]
        rows.append([*(str(found[key]) for key in keys), *ends, found["stop"] or "unfinished"])
    print_table(rows, text_columns=len(keys))
    rest = f"These are the first {_MAX_CELLS}. " if len(findings) > _MAX_CELLS else ""
    print(f"{rest}`geopac complexity` gives each estimate, and what to run next.\n")


def _print_curves(trials: "pd.DataFrame") -> None:
    from geopac_dist.reports.summary import median_and_band
    from geopac_dist.study.records import Status

    curves = trials.groupby(list(CURVE_DIMS), observed=True, sort=False)
    for (problem, learner, d, s, eta), curve in curves:
        print(f"{learner} on {problem}, d = {d}, s = {s}, eta = {eta:g}")
        rows = [["m", "trials", "median error", "10%", "90%", "size", "fit (s)", "inexact"]]
        for m, cell in curve.groupby("m", observed=True, sort=False):
            n_ok = (cell["status"] == Status.OK).sum()
            errors = [_number(error, ".3g") for error in median_and_band(cell["error"].dropna())]
            size = _number(cell["n_concepts"].dropna().median(), "g")
            seconds = _number(cell["fit_seconds"].dropna().median(), ".3f")
            inexact = f"{cell['inexact'].sum():.0f}"
            rows.append([f"{m:,}", f"{n_ok:,}", *errors, size, seconds, inexact])
        print_table(rows if curve["inexact"].sum() else [row[:-1] for row in rows])


def _print_axes(axes: Mapping[str, Sequence[Any]], trials: int, note: str = "") -> None:
    rows = [[dim, _abridged(values)] for dim, values in axes.items()]
    print_table([*rows, ["trials", f"{trials:,} {note}"]], text_columns=2)


def _abridged(values: Sequence[Any]) -> str:
    if len(values) > _MAX_VALUES:
        values = [*values[:3], "...", f"{values[-1]} ({len(values):,} values)"]
    return ", ".join(map(str, values))


def _print_messages(messages: Iterable[Mapping[str, Any]], *, tracebacks: bool) -> None:
    for item in messages:
        example = printable(_coordinates(item["example"]))
        print(f"{item['count']:,} {item['status']}, such as {example}:")
        text = item["traceback"] if tracebacks and item["traceback"] else item["message"]
        print(textwrap.indent(printable_lines(text.rstrip("\n")), "  ") + "\n")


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
    """Print aligned columns, of which the first `text_columns` are flush left."""
    rows = [[printable(text) for text in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        padding = [" " * (width - cell_len(text)) for text, width in zip(row, widths, strict=True)]
        fields = [
            text + pad if column < text_columns else pad + text
            for column, (text, pad) in enumerate(zip(row, padding, strict=True))
        ]
        print(("  " + "  ".join(fields)).rstrip())
    print()


def _number(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)
