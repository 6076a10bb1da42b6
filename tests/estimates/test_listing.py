"""The words for labels."""

import pytest

from geopac_dist.estimates.listing import brief_labels


def test_problems_keep_only_the_parts_that_differ():
    assert brief_labels(["parity/uniform/flip", "union/uniform/malicious"]) == [
        "parity/flip",
        "union/malicious",
    ]


@pytest.mark.parametrize(
    "labels",
    [
        [],
        ["parity/uniform/flip"],
        ["parity/uniform/flip"] * 2,
        ["sq", "greedy"],
        ["1/2", "1/4"],
        ["parity/uniform/flip", "easy"],
    ],
)
def test_other_labels_are_left_whole(labels):
    assert brief_labels(labels) == labels
