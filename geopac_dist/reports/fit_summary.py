"""The summary of a fit to a table, and how `geopac fit` prints it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from geopac_dist._text import plural, printable
from geopac_dist._typing import Floats
from geopac_dist._version import __version__
from geopac_dist.geometry.cells import signatures
from geopac_dist.learners.base import is_inexact
from geopac_dist.reports.terminal import print_table
from geopac_dist.tables import Table
from geopac_dist.tables.description import table_lines
from geopac_dist.tables.holdout import Evaluation
from geopac_dist.tables.model import BinaryModel, Model

_MAX_PLANES = 30
_MAX_CELLS = 16


def summarise(
    table: Table,
    name: str,
    params: Mapping[str, Any],
    evaluation: Evaluation,
    seed: int,
    notes: Sequence[str],
) -> dict[str, Any]:
    """Return how a fit was made and how it did, as --json and a model's `origin` give them."""
    n = len(evaluation.train)
    mistakes = evaluation.train_mistakes
    return {
        "geopac_dist": __version__,
        "table_hash": table.hash,
        "notes": [*table.notes, *notes],
        "learner": name,
        "params": dict(params),
        "seed": seed,
        "rows": len(table.X),
        "train": {"rows": n, "mistakes": mistakes, "error": mistakes / n},
        "held_out": evaluation.held_out._asdict() if evaluation.held_out else None,
        "inexact": is_inexact(evaluation.learner),
    }


def fit_json(table: Table, summary: Mapping[str, Any], model: Model | None) -> dict[str, Any]:
    """Return what `geopac fit --json` prints of a fit. A key that does not apply is None."""
    result: dict[str, Any] = {"label": table.label, "features": table.features}
    result |= {"negative": None, "positive": None, "classes": table.classes}
    if len(table.classes) == 2:
        result["negative"], result["positive"] = table.classes
    shape = dict.fromkeys(["planes", "cells", "pairs", "categories", "fills"])
    return {**result, **summary, **shape, **(model.model_dump(include={*shape}) if model else {})}


def headline(summary: Mapping[str, Any]) -> str:
    """Return the learner and its error, in a line."""
    name = summary["learner"].rpartition(":")[2]
    if (held := summary["held_out"]) is None:
        return f"{name}: training error {_percent(summary['train']['error'])}"
    return f"{name}: held-out error {_estimate(held)}"


def print_fit(
    table: Table,
    summary: Mapping[str, Any],
    model: Model | None,
    files: Mapping[str, str | None],
    points: Floats,
) -> None:
    """Print the table as it was read, the errors, the hypothesis and the files written.

    `points` are the table's rows, as they were prepared for the learner.
    """
    train, held = summary["train"], summary["held_out"]
    settings = [f"{name} = {value!r}" for name, value in summary["params"].items()]
    lines = [
        *([name.capitalize(), text] for name, text in table_lines(table).items()),
        ["Learner", ", ".join([summary["learner"], *settings])],
        ["Training error", f"{_percent(train['error'])}: {_mistakes(train)}"],
    ]
    if held is None:
        lines.append(["Held-out error", "not measured, as all rows were fitted"])
    else:
        groups = f" of {plural(held['groups'], 'group')}" if held["groups"] else ""
        lines.append(["Held-out error", f"{_estimate(held)}: {_mistakes(held)}{groups}"])
        constant = _percent(held["constant_error"])
        lines.append(["For comparison", f"{constant} by always answering the commonest class"])
    if summary["inexact"]:
        lines.append(["Inexact", "work_limit or rounding may have hidden better planes"])
    lines += [[kind.capitalize(), path] for kind, path in files.items() if path]
    print_table(lines, text_columns=2)
    if isinstance(model, BinaryModel):
        _print_hypothesis(model, points)
    elif model is not None:
        planes = plural(sum(len(rule.planes) for rule in model.rules()), "plane")
        pairs = plural(len(model.rules()), "pair")
        print(f"The model is a vote among {pairs} of classes, with {planes}. --json gives them.")


def _print_hypothesis(model: BinaryModel, X: Floats) -> None:
    classes = [model.positive if cell.vote > 0 else model.negative for cell in model.cells]
    if not model.planes:
        print(f"No plane was kept: the model always answers {classes[0]!r}.")
        return
    planes = model.plane_rows(X.shape[1])[:_MAX_PLANES]
    digits = _enough_digits(planes, X)
    print("Planes")
    names = model.coordinates()
    lines = [[f"{j}.", _inequality(row, names, digits)] for j, row in enumerate(planes, 1)]
    print_table(lines, text_columns=2)
    if (n_planes := len(model.planes)) > _MAX_PLANES:
        print(f"These are the first of {n_planes:,} planes. --json gives all, and the cells.")
        return
    print("Cells (+ where a plane's inequality holds)")
    lines = [
        [cell.sides, name, f"{abs(cell.vote):,}"]
        for cell, name in zip(model.cells[:_MAX_CELLS], classes, strict=False)
    ]
    print_table([["sides", "class", "training rows"], *lines], text_columns=2)
    if len(model.cells) > _MAX_CELLS:
        print(f"These are the largest of {len(model.cells):,} cells. --json gives all.")


def _enough_digits(planes: Floats, X: Floats) -> int:
    """Return the digits with which the printed planes split the rows as the true ones do."""
    sides = signatures(X, planes)
    for digits in range(4, 17):
        rounded = np.array([[float(f"{value:.{digits}g}") for value in row] for row in planes])
        if np.array_equal(signatures(X, rounded), sides):
            return digits
    return 17


def _inequality(row: Floats, names: Sequence[str], digits: int) -> str:
    terms = [
        f"{'-' if weight < 0 else '+'} {abs(weight):.{digits}g} * {_term(name)}"
        for weight, name in zip(row[:-1], names, strict=True)
        if weight
    ]
    text = " ".join(terms) or "+ 0"
    sign = "-" if text.startswith("-") else ""  # The first term has no "+", and no gap after "-".
    return f"{sign}{text[2:]} > {row[-1]:.{digits}g}"


def _term(name: str) -> str:
    return name if name.isidentifier() else f"[{printable(name)}]"


def _estimate(held: Mapping[str, Any]) -> str:
    error, low, high = (_percent(held[name]) for name in ("error", "low", "high"))
    return f"{error} ({held['confidence']:.0%} interval {low} to {high})"


def _mistakes(part: Mapping[str, Any]) -> str:
    return f"{plural(part['mistakes'], 'mistake')} in {plural(part['rows'], 'row')}"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
