"""What to do about rows that other versions of the code computed."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeAlias

from geopac_dist.errors import InputError, suggestion
from geopac_dist.study.catalogue import Catalogue, describe
from geopac_dist.study.definitions import Name, family

#: The number of rows in a grid, for each label and each version of its code.
Counts: TypeAlias = Mapping[Name, Mapping[str, int]]

_MOST_LINES = 10


def settle_versions(
    known: Catalogue | None,
    request: Catalogue,
    counts: Counts,
    redo: Collection[str],
    accept: Collection[str],
) -> Catalogue:
    """The request, with the versions whose rows count from now on.

    A label is stale if it has rows while its code's version is not among those that count. `redo`
    supersedes such rows and `accept` keeps them; a stale label that neither names is refused.
    """
    if known is not None:
        request = _with_relatives(known, request)
    redone, accepted = named_by(request, redo), named_by(request, accept)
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


def check_still_counts(request: Catalogue, catalogue: Catalogue) -> None:
    """Say so if another run has superseded the version of a request's code meanwhile."""
    for name, meaning in request.meanings.items():
        if meaning.versions[-1] not in (versions := catalogue.meanings[name].versions):
            raise InputError(
                f"Meanwhile another run has set {describe(name)} to version {versions[-1]}, so"
                f" this run's rows, of version {meaning.versions[-1]}, do not count. They are"
                f" stored: run it again with --accept {family(name[1])} to keep both."
            )


def merged_versions(
    source: Catalogue,
    their_counts: Counts,
    accept: Collection[str],
    known: Catalogue | None,
    counts: Counts,
) -> Catalogue:
    """Another archive's catalogue, with the versions that count once it is merged into `known`.

    A merge never changes which of the destination's rows count. So where both sides have rows of
    different versions, the label must be in `accept`.
    """
    meanings, clashes = dict(source.meanings), []
    for name, meaning in source.meanings.items():
        if known is None or name not in known.meanings:
            continue
        ours = known.meanings[name].versions
        new = [v for v in meaning.versions if v in their_counts.get(name, {}) and v not in ours]
        if new and name in counts and not any(_names(label, name) for label in accept):
            clashes.append(
                f"  {describe(name)} is at version {', '.join(new)} in the source, and at"
                f" {', '.join(ours)} in the destination\n"
            )
        meanings[name] = replace(meaning, versions=(*new, *ours))
    if clashes:
        raise InputError(
            f"The two copies of {source.name!r} hold results from different versions of the code:\n"
            + "".join(clashes[:_MOST_LINES])
            + "Pass --accept LABEL for each, to keep both. A later run with --redo can drop one."
        )
    return replace(source, meanings=meanings)


def _with_relatives(known: Catalogue, request: Catalogue) -> Catalogue:
    """Add the study's other labels that use the same code: their rows lie in the same grid."""
    current = {
        (kind, meaning.definition.code): meaning.versions
        for (kind, _), meaning in request.meanings.items()
        if not meaning.definition.is_object  # Each of those has a version of its own.
    }
    relatives = {
        name: replace(meaning, versions=current[name[0], meaning.definition.code])
        for name, meaning in known.meanings.items()
        if (name[0], meaning.definition.code) in current
    }
    return replace(request, meanings={**relatives, **request.meanings})


def named_by(request: Catalogue, labels: Collection[str]) -> set[Name]:
    """The request's entries with any of these labels. A table's label names all of its sweep."""
    named: set[Name] = set()
    for label in labels:
        matches = {name for name in request.meanings if _names(label, name)}
        if not matches:
            known = {family(label) for _, label in request.meanings}
            raise InputError(f"The study has no label {label!r}. {suggestion(label, known)}")
        named |= matches
    return named


def _names(label: str, name: Name) -> bool:
    return label.casefold() in (name[1].casefold(), family(name[1]).casefold())
