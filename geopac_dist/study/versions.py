"""What to do about rows that other versions of the code computed."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TypeAlias

from geopac_dist.errors import InputError, suggestion
from geopac_dist.plugins.corrections import faults_corrected
from geopac_dist.study.component import (
    Component,
    ComponentKey,
    Kind,
    Origin,
    base_label,
    describe_label,
)
from geopac_dist.study.manifest import Manifest

#: The number of rows in a grid, for each component and each version of its code.
VersionCounts: TypeAlias = Mapping[ComponentKey, Mapping[str, int]]

_MAX_LINES = 10


def settle_versions(
    new: Manifest,
    redo: Collection[str],
    accept: Collection[str],
    stored: Manifest | None,
    counts: VersionCounts,
) -> Manifest:
    """Return a plan's manifest with the versions whose rows are to count from now on.

    A label is stale if it has rows while its code's version is not among those that count. `redo`
    supersedes such rows and `accept` keeps them. A stale label that neither names is refused.
    """
    if stored is not None:
        new = _with_labels_of_same_code(stored, new)
    redone, accepted = named_by(new, redo), named_by(new, accept)
    if both := redone & accepted:
        raise InputError(f"Both --redo and --accept name {describe_label(min(both))}. Choose one.")
    components = dict(new.components)
    stale = {}
    for key, component in new.components.items():
        if stored is None or key not in stored.components or key in redone:
            continue
        before = stored.components[key].versions
        if component.version in before or key in accepted:
            # The code at hand ranks last, so that what it computes next always shows.
            others = (version for version in before if version != component.version)
            components[key] = component.with_versions(*others, component.version)
        elif counts.get(key):
            old = (f"{n:,} rows from version {version}" for version, n in counts[key].items())
            stale[key] = f"has {', '.join(old)}; it is now version {component.version}"
            faults = (f for old in counts[key] for f in faults_corrected(old, component.version))
            stale[key] += "".join(f"\n    Before, {fault}." for fault in dict.fromkeys(faults))
    if stale:
        _, first_label = next(iter(stale))
        label = base_label(first_label)
        raise InputError(
            f"The study {new.name!r} holds stale results, from other versions of the code:\n"
            f"{_listing(stale)}For each label, pass --redo {label} to supersede its rows, or"
            f" --accept {label} to keep them beside new ones (in Python, redo=[...] or"
            " accept=[...])."
        )
    return replace(new, components=components)


def check_still_counts(planned: Manifest, stored: Manifest) -> None:
    """Raise InputError if another run has meanwhile superseded the versions of a plan's code."""
    for key, component in planned.components.items():
        if component.version not in stored.components[key].versions:
            _, label = key
            raise InputError(
                f"Meanwhile another run has set {describe_label(key)} to version"
                f" {stored.components[key].version}, so this run's rows, of version"
                f" {component.version}, do not count. They are stored: run it again with --accept"
                f" {base_label(label)} to keep both."
            )


def merged_versions(
    source: Manifest,
    source_counts: VersionCounts,
    accept: Collection[str],
    stored: Manifest | None,
    counts: VersionCounts,
) -> Manifest:
    """Return another archive's manifest, with the versions that count once it joins `stored`.

    A merge never changes which of the destination's rows count. So where both sides have rows of
    different versions, the label must be in `accept`.
    """
    components = dict(source.components)
    clashes = {}
    for key, component in source.components.items():
        if stored is None or key not in stored.components:
            continue
        ours = stored.components[key].versions
        new = [v for v in component.versions if v in source_counts.get(key, {}) and v not in ours]
        if new and key in counts and not any(_names(label, key) for label in accept):
            clashes[key] = (
                f"is at version {', '.join(new)} in the source, and at {', '.join(ours)} in the"
                " destination"
            )
        components[key] = component.with_versions(*new, *ours)
    if clashes:
        raise InputError(
            f"The two copies of {source.name!r} hold results from different versions of the code:\n"
            f"{_listing(clashes)}Pass --accept LABEL for each, to keep both. A later run with"
            " --redo can drop one."
        )
    return replace(source, components=components)


def named_by(manifest: Manifest, labels: Collection[str]) -> set[ComponentKey]:
    """Return the components with any of these labels. A table's label names all of its sweep."""
    named: set[ComponentKey] = set()
    for label in labels:
        matches = {key for key in manifest.components if _names(label, key)}
        if not matches:
            known = {base_label(label) for _, label in manifest.components}
            raise InputError(f"The study has no label {label!r}. {suggestion(label, known)}")
        named |= matches
    return named


def _names(typed: str, key: ComponentKey) -> bool:
    _, label = key
    return typed.casefold() in (label.casefold(), base_label(label).casefold())


def _with_labels_of_same_code(stored: Manifest, new: Manifest) -> Manifest:
    """Add the study's other labels that use the same code, whose rows lie in the same grid."""
    current = {
        (kind, component.code_names): component.versions
        for (kind, _), component in new.components.items()
        if component.origin is not Origin.OBJECT  # Each object has a version of its own.
    }
    others = {
        (kind, label): _at_hand(kind, component, current[kind, component.code_names])
        for (kind, label), component in stored.components.items()
        if (kind, component.code_names) in current and (kind, label) not in new.components
    }
    return replace(new, components={**others, **new.components})


def _at_hand(kind: Kind, stored: Component, versions: tuple[str, ...]) -> Component:
    """Return a stored component at the version of its code, which another label has as well."""
    if kind == "learner" and stored.origin is Origin.IMPORTED:
        from geopac_dist.study.construction import version_of  # Readers of archives never need it.

        versions = (version_of(kind, stored),)  # Its corrections depend on its parameters.
    return stored.with_versions(*versions)


def _listing(remarks: Mapping[ComponentKey, str]) -> str:
    """Return a line for each of the first few components, with what is remarked of it."""
    lines = [f"  {describe_label(key)} {remark}\n" for key, remark in remarks.items()]
    if len(lines) > _MAX_LINES:
        lines[_MAX_LINES:] = [f"  and {len(lines) - _MAX_LINES} more\n"]
    return "".join(lines)
