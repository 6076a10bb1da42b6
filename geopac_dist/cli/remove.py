"""`geopac remove`."""

import json
from typing import Annotated, Any

from typer import Argument, Option

from geopac_dist._text import plural, printable
from geopac_dist.cli.options import Json
from geopac_dist.errors import InputError

_LABEL = "Remove only this learner, target, distribution, noise model or metric. Repeatable."


def remove(
    archive: Annotated[str, Argument(help="An archive's folder or s3:// URL.")],
    study: Annotated[str, Argument(help="The study's name.")],
    label: Annotated[list[str] | None, Option("--label", metavar="LABEL", help=_LABEL)] = None,
    snapshots: Annotated[bool, Option("--snapshots", help="Remove only old snapshots.")] = False,
    keep: Annotated[
        int | None,
        Option(min=0, metavar="N", show_default="1", help="How many of the newest snapshots stay."),
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do it. Else it only says what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Remove a study, one label's results, or old snapshots."""
    if label and snapshots:
        raise InputError("Give --label or --snapshots, not both.")
    if keep is not None and not snapshots:
        raise InputError("--keep counts snapshots, so it needs --snapshots.")
    from geopac_dist.archive.upkeep import removal

    stored = removal.study_to_remove_from(archive, study)
    if label:
        report = removal.remove_labels(stored, label, write=yes)
    elif snapshots:
        report = removal.remove_snapshots(stored, 1 if keep is None else keep, write=yes)
    else:
        report = removal.remove_study(stored, write=yes)
    if as_json:
        print(json.dumps({"study": stored.name, "removed": yes, **report}))
    else:
        _print_report(stored.name, report, yes)


def _print_report(study: str, report: dict[str, Any], done: bool) -> None:
    whole = "other_files" in report
    lines = [f"{study}: {'removed' if done else 'would remove'}{' the study' * whole}"]
    lines += [f"  {item['kind']} {item['label']}" for item in report.get("labels", [])]
    if report["trials"]:
        lines.append(f"  {plural(report['trials'], 'trial')}")
    lines.append(f"  {plural(len(report['snapshots']), 'snapshot')}")
    lines += [f"    {path}" for path in report["snapshots"]]
    if report.get("other_files"):
        lines.append(f"Its folder stays, for your own files: {', '.join(report['other_files'])}.")
    if not done:
        lines.append("Nothing was changed. Add --yes to remove that, which cannot be undone.")
    print("\n".join(map(printable, lines)))
