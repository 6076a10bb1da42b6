"""`geopac bounds`."""

import dataclasses
import json
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from geopac_dist.cli.options import Json
from geopac_dist.errors import InputError, suggestion

if TYPE_CHECKING:
    from geopac_dist.theory import Bound


def bounds(
    eps: Annotated[float, Option(help="The error to reach.")],
    delta: Annotated[float, Option(help="The allowed chance of an error over eps.")],
    d: Annotated[int | None, Option("--d", help="The dimension of the examples.")] = None,
    s: Annotated[int | None, Option("--s", help="The size of the target.")] = None,
    eta: Annotated[float, Option(help="The noise rate.")] = 0.0,
    vc_dim: Annotated[
        float | None, Option(help="The VC dimension V. By default the target's, if known.")
    ] = None,
    learner: Annotated[str | None, Option(help="Show only this learner's bounds.")] = None,
    target: Annotated[str | None, Option(help="Show only this target's bounds.")] = None,
    p: Annotated[
        int, Option("--p", help="For Lemma 3: the number of points in each heavy range.")
    ] = 1,
    occam_size: Annotated[
        float | None, Option(help="For Theorem 2: P, in the VC dimension P (lg m)^l.")
    ] = None,
    occam_power: Annotated[
        float | None, Option(help="For Theorem 2: l, in the VC dimension P (lg m)^l.")
    ] = None,
    formulas: Annotated[
        bool, Option("--formulas", help="Also print each formula and what it is about.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the papers' bounds, as printed and as corrected."""
    from geopac_dist import theory

    if learner is not None:
        from geopac_dist.learners.registry import LEARNERS

        _registered("learner", learner, LEARNERS)
    if target is not None:
        from geopac_dist.problems.registry import TARGETS

        family = _registered("target", target, TARGETS)()
        if vc_dim is None and None in (d, s):
            raise InputError("--target needs --d and --s, to find its V. Give them, or --vc-dim.")
        vc_dim = family.vc_dim(d, s) if vc_dim is None else vc_dim
    found = theory.bounds(
        learner=learner,
        target=target,
        quantity=None,
        d=d,
        s=s,
        eta=eta,
        eps=eps,
        delta=delta,
        vc_dim=vc_dim,
        p=p,
        occam_size=occam_size,
        occam_power=occam_power,
    )
    if as_json:
        print(json.dumps({"bounds": [_as_json(bound) for bound in found]}))
    else:
        _print_bounds(found, formulas)


def _registered(kind: str, name: str, registry: Mapping[str, type[Any]]) -> type[Any]:
    if name.strip().casefold() not in registry:
        raise InputError(f"There is no {kind} {name!r}. {suggestion(name, registry)}")
    return registry[name.strip().casefold()]


def _as_json(bound: "Bound") -> dict[str, Any]:
    record = dataclasses.asdict(bound) | {"log10": bound.log10}
    if (bound.value or 0) > sys.float_info.max:
        record |= {"value": None, "reason": "too large for JSON readers: see log10"}
    return record


def _print_bounds(found: Sequence["Bound"], formulas: bool) -> None:
    from geopac_dist.reports.terminal import print_table

    rows = [["bound", "on", "side", "form", "value", "source"]]
    for bound in sorted(found, key=lambda bound: bound.quantity != "m"):
        form = f"{bound.form}, faulty" if bound.fault else bound.form
        rows.append([bound.name, bound.quantity, bound.side, form, bound.text, bound.source])
    print_table(rows, text_columns=len(rows[0]))
    if not formulas:
        print("Lower bounds are for the worst case. --formulas explains each line, and each fault.")
        return
    for bound in found:
        print(f"{bound.name}: {bound.formula}\n  {bound.scope}")
        if bound.conditions:
            print(f"  Conditions: {', '.join(bound.conditions)}.")
        if bound.fault:
            print(f"  Fault: {bound.fault}")
