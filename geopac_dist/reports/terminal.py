"""Results as plain text for people. Nothing is wrapped or styled, so any of it can be pasted.

Quick commands import this module, so it imports nothing heavy at its top.
"""

import itertools
import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from geopac_dist._text import plural, printable, printable_lines
from geopac_dist.estimates.controls import COMMANDS
from geopac_dist.reports.formats import text_lines
from geopac_dist.study.keys import CURVE_DIMS

if TYPE_CHECKING:
    from geopac_dist.archive.results import Results
    from geopac_dist.engine.run import FinishedRun, RunSummary
    from geopac_dist.study.grid import GridRequest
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
    from geopac_dist.estimates import caveats
    from geopac_dist.reports.reasons import reasons
    from geopac_dist.reports.summary import run_caveats

    summary = run.summary
    counts = run_caveats(run)
    if plan.payload.table:
        _print_data(plan.payload.table)
    if summary.findings is not None:
        _print_findings(
            counts["findings"], smooth=bool(plan.search and plan.search.method == "smooth")
        )
    elif plan.request.cells.sum() <= _MAX_CELLS:
        is_part = summary.planned < plan.request.n_trials
        _print_curves(run.asked, None if is_part else plan.request)
        if is_part:
            print(f"These are this part's trials only, of the spec's {plan.request.n_trials:,}.\n")
    else:
        print(f"Over {_MAX_CELLS} cells are too many to print. Open the snapshot with xarray.\n")
    if names := caveats.present(counts):
        print(f"Of {plural(run.asked.n_rows, 'trial')}: {caveats.brief(counts)}.")
        print(*caveats.sentences(names), sep="\n", end="\n\n")
    _print_reasons(reasons(run.asked), tracebacks=False, every=False)
    print(
        f"{plan.manifest.name}: {summary.planned:,} trials planned, {summary.reused:,} reused,"
        f" {summary.computed:,} computed, {summary.failed:,} failed."
    )
    if summary.left and plan.search:
        print(
            f"The time ran out with the search unfinished, and at least {summary.left:,} trials"
            " left. Run it again to go on."
        )
    elif summary.left:
        print(f"The time ran out with {summary.left:,} trials left. Run it again to go on.")
    print(f"Snapshot: {run.snapshot}")


def print_status(summary: Mapping[str, Any], *, all_reasons: bool = False) -> None:
    """Print what `stored_status` gives for one study."""
    from geopac_dist.estimates.caveats import CAVEATS
    from geopac_dist.study.manifest import describe_table

    print(f"{summary['study']} (seed {summary['seed']})")
    _print_axes(summary["axes"], summary["trials"])
    if summary["table"]:
        print(printable(f"Its data are {describe_table(summary['table'])}.") + "\n")
    counts = {**summary["learners"], "(all)": summary}
    columns = [*_COUNTS, "inexact"] if summary["inexact"] else _COUNTS
    rows = [[label, *(f"{row[key]:,}" for key in columns)] for label, row in counts.items()]
    print_table([["learner", *columns], *rows], text_columns=1)
    if summary["inexact"]:
        print(CAVEATS["n_inexact"].sentence + "\n")
    for name, metric in summary["metrics"].items():
        values = f"{metric['values']:,} values, for {summary['ok']:,} trials that are ok"
        print(printable(f"metric_{name}, from {metric['use']}: {values}.") + "\n")
    for search in summary["searches"]:
        print(f"Searched with {_coordinates(search)}.\n")
    if summary["search_progress"]:
        print(describe_searches(summary["search_progress"]) + "\n")
    for mixed in summary["mixed_versions"]:
        versions = ", ".join(mixed["versions"])
        print(f"{mixed['kind']} {mixed['label']!r} has the accepted versions {versions}.\n")
    if (snapshots := summary["snapshots"]) and snapshots["count"]:
        from rich import filesize

        size = filesize.decimal(snapshots["bytes"])
        advice = " `geopac remove --snapshots --keep 1` removes all but the newest." * (
            snapshots["count"] > 1
        )
        print(f"{plural(snapshots['count'], 'snapshot')}: {size}.{advice}\n")
    if summary["provenance"]:
        _print_provenance(summary["provenance"])
    _print_reasons(summary["messages"], tracebacks=True, every=all_reasons)


def describe_searches(progress: Mapping[str, Any]) -> str:
    """Return the `search_progress` of `status_of` in words."""
    curves = plural(progress["curves"], "curve")
    if progress["unfinished"]:
        text = (
            f"The search is unfinished on {progress['unfinished']:,} of {curves}, and may ask for"
            f" more trials than are missing now. {COMMANDS.resume_spec} to go on."
        )
    else:
        text = f"The search has ended on its {curves}."
    if endings := ", ".join(f"{n:,} {stop}" for stop, n in progress["endings"].items()):
        text += f" Endings, one for each goal of a finished curve: {endings}."
    return text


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


def _print_data(table: "Table") -> None:
    from geopac_dist.tables.description import table_lines

    print_table(list(map(list, table_lines(table, _abridged).items())), text_columns=2)


def _print_findings(findings: Sequence[Mapping[str, Any]], *, smooth: bool) -> None:
    keys = [*CURVE_DIMS, "eps", "delta", *(["method"] if smooth else [])]
    shown = findings[:_MAX_CELLS]
    rows = [[*keys, "m* from", "to", "the search"]]
    for found in shown:
        ends = [f"{found[key]:,.0f}" if found[key] else "inf" for key in ("m_low", "m_high")]
        rows.append([*(str(found[key]) for key in keys), *ends, found["stop"] or "unfinished"])
    print_table(_with_caveat_columns(rows, shown), text_columns=len(keys))
    rest = f"These are the first {_MAX_CELLS}. " if len(findings) > _MAX_CELLS else ""
    command = "geopac complexity --method smooth" if smooth else "geopac complexity"
    print(f"{rest}`{command}` gives each estimate, and what to run next.\n")


def _print_curves(trials: "Results", request: "GridRequest | None") -> None:
    """Print a table for each curve that has a trial, and what it lacks of a request's trials."""
    from geopac_dist.estimates.caveats import counts_by_cell, total_caveats
    from geopac_dist.reports.summary import median_and_band
    from geopac_dist.study.records import Status

    asked: dict[tuple[Any, ...], dict[int, int]] = defaultdict(dict)
    if request:
        for cell in request.grid.combinations(request.cells):
            asked[tuple(cell[dim] for dim in CURVE_DIMS)][cell["m"]] = request.trials
    by_cell = counts_by_cell(trials)
    cells = trials.cells(["status", "error", "n_concepts", "fit_seconds"])
    for key, curve in itertools.groupby(cells, lambda cell: cell[0][:-1]):
        problem, learner, d, s, eta = key
        print(f"{learner} on {problem}, d = {d}, s = {s}, eta = {eta:g}")
        lines = {m: ["0", *[_number(math.nan, "g")] * 5] for m in asked[key]}
        counts = {m: total_caveats(by_cell[:0]) | {"n_missing": n} for m, n in asked[key].items()}
        for (*_, m), cell in curve:
            n_ok = (cell["status"] == Status.OK).sum()
            errors = [_number(error, ".3g") for error in median_and_band(cell["error"].dropna())]
            size = _number(cell["n_concepts"].dropna().median(), "g")
            seconds = _number(cell["fit_seconds"].dropna().median(), ".3f")
            lines[m] = [f"{n_ok:,}", *errors, size, seconds]
            own = by_cell.loc[trials.manifest.grid.cell_starts(cell.index[:1])]
            counts[m] = total_caveats(own) | {"n_missing": asked[key].get(m, len(cell)) - len(cell)}
        rows = [["m", "trials", "median error", "10%", "90%", "size", "fit (s)"]]
        rows += [[f"{m:,}", *line] for m, line in lines.items()]
        print_table(_with_caveat_columns(rows, [*counts.values()]))


def _with_caveat_columns(
    rows: list[list[str]], counts: Sequence[Mapping[str, Any]]
) -> list[list[str]]:
    """Add a column for each caveat that the rows under the heading have."""
    from geopac_dist.estimates.caveats import CAVEATS

    names = [name for name in CAVEATS if any(item.get(name) for item in counts)]
    added = [[CAVEATS[name].heading for name in names]]
    added += [[f"{item[name]:,}" for name in names] for item in counts]
    return [row + more for row, more in zip(rows, added, strict=True)]


def _print_axes(axes: Mapping[str, Sequence[Any]], trials: int, note: str = "") -> None:
    rows = [[dim, _abridged(values)] for dim, values in axes.items()]
    print_table([*rows, ["trials", f"{trials:,} {note}"]], text_columns=2)


def _abridged(values: Sequence[Any]) -> str:
    if len(values) > _MAX_VALUES:
        values = [*values[:3], "...", f"{values[-1]} ({len(values):,} values)"]
    return ", ".join(map(str, values))


def _print_reasons(found: Sequence[Mapping[str, Any]], *, tracebacks: bool, every: bool) -> None:
    from geopac_dist.reports.reasons import split_reasons

    shown, rest = (found, []) if every else split_reasons(found)
    for item in shown:
        example = printable(_coordinates(item["example"]))
        print(f"{item['count']:,} {item['status']}, such as {example}:")
        text = item["traceback"] if tracebacks and item["traceback"] else item["message"]
        print(textwrap.indent(printable_lines(text.rstrip("\n")), "  "))
        if item["variants"] > 1:
            print(f"  (One of {item['variants']:,} messages that differ only in their numbers.)")
        print()
    if rest:
        trials = plural(sum(item["count"] for item in rest), "trial")
        more = plural(len(rest), "rarer reason")
        print(f"Not shown: {more}, for {trials}. `geopac status --all-reasons` shows them.\n")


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
    for line in text_lines(rows, text_columns):
        print(line)
    print()


def _number(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)
