"""Corrections to what users' code is given.

Each adds a mark to the version of the code that it can affect. So the rows that such code computed
before are stale, and the rows of all other code still count.
"""

WIDE_LABELS = "+int64"
SEEDED = "+seeded"
CLASS_KEYS = "+class-keys"

_FAULTS = {
    WIDE_LABELS: "it was given labels of 8 bits, on which its arithmetic may have overflowed",
    SEEDED: "it was given no random_state, so all its trials had one seed or none",
    CLASS_KEYS: 'its class weights had the keys "0" and "1", which it may have ignored',
}


def faults_corrected(old: str, new: str) -> list[str]:
    """Return, in words, what was wrong at an old version of some code and is not at a new one."""
    return [fault for mark, fault in _FAULTS.items() if mark in new and mark not in old]
