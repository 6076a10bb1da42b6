"""Grouping the messages of failed and skipped trials, and showing all of them."""

from geopac_dist.archive.journal import Journal
from geopac_dist.archive.results import Results
from geopac_dist.archive.scratch import Shelved
from geopac_dist.reports.reasons import reasons, split_reasons
from geopac_dist.study.records import Status
from tests.support.rows import row
from tests.support.segments import table_of
from tests.support.specs import plan


def rows(*kinds):
    """Rows of one learner, from pairs of a status and its messages."""
    found = [(status, text) for status, texts in kinds for text in texts]
    manifest = plan(trials=len(found)).manifest
    table = table_of(
        [
            row(manifest, 0.5, trial=trial, status=status, message=text)
            for trial, (status, text) in enumerate(found)
        ]
    )
    return Results.of(manifest, Journal(table.schema.names, [Shelved.in_memory(table)]))


def test_messages_that_differ_only_in_numbers_are_one_reason_and_the_commonest_is_first():
    numbers = ["7", "1,024", "-2.5e-07", "0x7f3a", "7"]
    found = reasons(
        rows(
            (Status.FAILED, ["Singular.", "Singular.", "Empty."]),
            (Status.SKIPPED, [f"m = {number} is out of reach." for number in numbers]),
            (Status.OK, [None] * 9),
        )
    )
    assert [(item["count"], item["variants"], item["message"]) for item in found] == [
        (5, 4, "m = 7 is out of reach."),
        (2, 1, "Singular."),
        (1, 1, "Empty."),
    ]


def test_a_rare_status_still_shows_its_commonest_reason():
    failures = (Status.FAILED, [*"abcdefghijkl"] * 3)
    shown, rest = split_reasons(reasons(rows(failures, (Status.SKIPPED, ["y", "z", "z"]))))
    assert [item["message"] for item in shown] == [*"abcdefghij", "z"]
    assert [item["message"] for item in rest] == [*"kly"]
