"""What to do about rows that other versions of the code computed."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from geopac_dist.errors import InputError, suggestion
from geopac_dist.study.catalogue import Catalogue, describe
from geopac_dist.study.definitions import Name, family

_MOST_LINES = 10


def settle_versions(
    known: Catalogue | None,
    request: Catalogue,
    counts: Mapping[Name, Mapping[str, int]],
    redo: Collection[str],
    accept: Collection[str],
) -> Catalogue:
    """The request, with the versions whose rows count from now on.

    `counts` gives the number of rows in the grid for each label and version. A label is stale if
    it has rows while its code's version is not among those that count. `redo` supersedes such
    rows and `accept` keeps them; a stale label that neither names is refused.
    """
    if known is not None:
        request = _with_relatives(known, request)
    redone, accepted = _named(request, redo), _named(request, accept)
    for name in redone & accepted:
        raise InputError(f"Both --redo and --accept name {describe(name)}. Choose one.")
    meanings, stale = dict(request.meanings), []
    for name, meaning in request.meanings.items():
        if known is None or name not in known.meanings or name in redone:
            continue
        (current,), before = meaning.versions, known.meanings[name].versions
        rows = counts.get(name, {})
        if current in before or name in accepted:
            # The code at hand ranks last, so that what it computes next always shows.
            others = (version for version in before if version != current)
            meanings[name] = replace(meaning, versions=(*others, current))
        elif rows:
            old = ", ".join(f"{n:,} rows from version {version}" for version, n in rows.items())
            stale.append((name, f"  {describe(name)} has {old}; it is now version {current}\n"))
    if stale:
        label = family(stale[0][0][1])
        raise InputError(
            f"The study {request.name!r} holds stale results, from other versions of the code:\n"
            + "".join(line for _, line in stale[:_MOST_LINES])
            + f"  and {len(stale) - _MOST_LINES} more\n" * (len(stale) > _MOST_LINES)
            + f"For each label, pass --redo {label} to supersede its rows, or --accept {label} to"
            " keep them beside new ones (in Python, redo=[...] or accept=[...])."
        )
    return replace(request, meanings=meanings)


def _with_relatives(known: Catalogue, request: Catalogue) -> Catalogue:
    """Add the study's other labels that use the same code: their rows lie in the same grid."""
    current = {
        (kind, meaning.definition.use): meaning.versions
        for (kind, _), meaning in request.meanings.items()
    }
    relatives = {
        name: replace(meaning, versions=current[name[0], meaning.definition.use])
        for name, meaning in known.meanings.items()
        if (name[0], meaning.definition.use) in current
    }
    return replace(request, meanings={**relatives, **request.meanings})


def _named(request: Catalogue, labels: Collection[str]) -> set[Name]:
    """The request's entries with any of these labels. A table's label names all of its sweep."""
    named: set[Name] = set()
    for label in labels:
        matches = {
            name
            for name in request.meanings
            if label.casefold() in (name[1].casefold(), family(name[1]).casefold())
        }
        if not matches:
            known = {family(label) for _, label in request.meanings}
            raise InputError(f"The spec uses no label {label!r}. {suggestion(label, known)}")
        named |= matches
    return named
