"""Grouping the messages of failed and skipped trials, and showing all of them."""

import pandas as pd

from geopac_dist.reports.reasons import reasons, split_reasons
from geopac_dist.study.keys import DIMS
from geopac_dist.study.records import Status


def rows(*kinds):
    """Rows of one learner, from pairs of a status and its messages."""
    found = [(status, text) for status, texts in kinds for text in texts]
    frame = pd.DataFrame(found, columns=["status", "message"]).astype({"message": "category"})
    return frame.assign(**dict.fromkeys(DIMS, 0), traceback=None)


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
