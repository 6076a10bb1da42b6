"""The grid's indices and keys, against plain enumeration."""

import itertools

import numpy as np
import pandas as pd
import pytest

from geopac_dist.study.columns import KeyLabels
from geopac_dist.study.grid import Grid, GridRequest
from geopac_dist.study.keys import CELL_DIMS, DIMS, ProblemLabel, TrialKey, match_values

AXES = {
    "problem": ["box/uniform/flip", "parity/uniform/flip"],
    "learner": ["greedy", "halfspace", "sq"],
    "d": [2],
    "s": [1, 4],
    "eta": [0.0, 0.3],
    "m": [8, 16, 1000],
}
GRID = Grid(AXES | {"trial": range(4)})
KEYS = [TrialKey(*values) for values in itertools.product(*(GRID.axes[dim] for dim in DIMS))]


def random_mask(shape, density=0.3):
    return np.random.default_rng(0).random(shape) < density


def test_a_trials_index_is_its_rank_in_the_stored_order():
    order = np.random.default_rng(0).permutation(GRID.size)
    rows = pd.DataFrame([KEYS[index] for index in order]).astype({"learner": "category"})
    assert GRID.indices_of(rows).tolist() == order.tolist()
    for dim, positions in GRID.positions_at(order).items():
        assert [GRID.axes[dim][k] for k in positions] == rows[dim].tolist()


@pytest.mark.parametrize("change", [{"learner": "knn"}, {"eta": 0.1}, {"m": 9}, {"trial": 4}])
def test_a_trial_outside_the_grid_has_no_index(change):
    rows = pd.DataFrame([KEYS[5], KEYS[5]._replace(**change)])
    assert GRID.indices_of(rows).tolist() == [5, -1]


def keys_in(grid, mask):
    labels = KeyLabels(grid.axes["problem"], grid.axes["learner"])
    return [key for keys in grid.keys_in(mask) for key in labels.unpack(keys)]


def test_every_cell_gets_its_first_trial_before_any_gets_its_second():
    mask = random_mask(GRID.shape)
    marked = itertools.compress(KEYS, mask.flat)
    assert keys_in(GRID, mask) == sorted(marked, key=lambda key: key.trial)


def test_keys_are_found_all_through_a_large_and_nearly_empty_mask():
    grid = Grid(AXES | {"trial": range(10_000)})
    mask = random_mask(grid.shape, density=1e-3)
    found = grid.indices_of(pd.DataFrame(keys_in(grid, mask)))
    assert sorted(found) == np.flatnonzero(mask).tolist()


def test_combinations_are_those_of_the_selected_cells():
    cells = random_mask(GRID.cell_shape, density=0.1)
    marked = list(itertools.compress(KEYS, GRID.trials_of(cells).flat))
    grid, selected = GRID.select(cells, "learner", ["greedy", "sq"])
    expected = sorted({(key.s, key.m) for key in marked if key.learner != "halfspace"})
    assert [(c["s"], c["m"]) for c in grid.combinations(selected, ["m", "s"])] == expected
    assert np.array_equal(GRID.count_per_cell(GRID.trials_of(cells)), 4 * cells)


def test_a_request_finds_its_cells_in_a_larger_grid():
    axes = AXES | {"learner": ["halfspace", "sq"], "m": [8, 1000]}
    request = GridRequest(axes, trials=2, excludes=[{"learner": ["sq"], "eta": [0.0]}])
    expected = [
        index
        for index, key in enumerate(KEYS)
        if all(getattr(key, dim) in axes[dim] for dim in CELL_DIMS)
        and key.trial == 0
        and (key.learner, key.eta) != ("sq", 0.0)
    ]
    assert GRID.first_indices(request).tolist() == expected
    assert request.n_trials == 2 * len(expected)


def test_a_problems_label_has_three_parts_even_if_one_holds_a_slash():
    label = ProblemLabel(ProblemLabel.escape("mine[file=a/b]"), "uniform", "flip")
    assert ProblemLabel.parse(str(label)) == label
    with pytest.raises(ValueError, match="target/distribution/noise"):
        ProblemLabel.parse("parity/uniform")


def test_a_label_that_looks_like_a_number_matches_itself_first():
    assert match_values(["01", 1, "1.0", "one"], ["1", "01"]) == [["01"], ["1"], ["1", "01"], []]
