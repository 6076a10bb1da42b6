"""What the kernels take from the internals of Numba and llvmlite."""

import numba
import numpy as np
import pytest

from geopac_dist.geometry import jit
from geopac_dist.geometry.bits import LANES, lowest_bit, popcount, side_masks
from geopac_dist.geometry.planes import clear_sides, slack_of
from tests.support.samples import seeded


def test_compiled_code_has_no_reference_counts_and_so_cannot_allocate():
    def allocate(n):
        return len(np.empty(n))

    assert numba.njit(allocate)(3) == 3
    with pytest.raises(numba.TypingError, match="empty"):
        numba.njit(**jit._compiler_options())(allocate)(3)


def test_an_edit_in_a_subfolder_changes_the_digest(tmp_path, monkeypatch):
    monkeypatch.setattr(jit, "__file__", str(tmp_path / "jit.py"))
    (tmp_path / "search").mkdir()
    before = jit.source_digest.__wrapped__()
    (tmp_path / "search" / "kernel.py").write_text("LIMIT = 1\n")
    assert jit.source_digest.__wrapped__() != before


def test_the_bits_of_a_word_are_counted_and_found():
    bits = numba.njit(lambda word: (popcount(word), lowest_bit(word)))
    expected = {0: (0, 64), 1: (1, 0), 0b101000: (2, 3), -1: (64, 0), -(2**63): (1, 63)}
    assert {word: bits(word) for word in expected} == expected


def test_side_masks_agree_with_the_test_of_one_point():
    masks = numba.njit(lambda blocks, plane, slack: side_masks(blocks, 1, plane, slack))
    blocks = seeded("masks").integers(-2, 5, (2, 3, LANES)) * 0.1
    # The first two points are off the plane only by rounding, and by less than the floor.
    blocks[1, :, :2] = [[0.1, 0.3 + 1e-10], [0.2, 0], [0, 0]]
    plane, floor = np.array([1, 1, 2, -0.3]), np.full(3, 1e-9)
    above, below = masks(blocks, plane, slack_of(plane, floor))
    sides = [(above >> lane & 1) - (below >> lane & 1) for lane in range(LANES)]
    assert sides == clear_sides(np.ascontiguousarray(blocks[1].T), plane, floor).tolist()
    assert sides[:2] == [0, 0]
    assert set(sides) == {-1, 0, 1}
