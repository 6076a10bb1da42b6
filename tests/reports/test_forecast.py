"""The forecast on a plot of learning curves."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import geopac_dist as gp
from geopac_dist.reports.plotting import series
from tests.support.closed_forms import closure_errors, grid

M = [16, 32, 64, 128]


@pytest.mark.parametrize(("asked", "end"), [(True, 512), (2000, 2000)])
def test_a_learning_curve_draws_its_forecast_and_marks_it(asked, end):
    errors = closure_errors(np.random.default_rng(0), M, 30)
    ds = grid([errors[::-1], errors], M, "learner", learner=["rising", "closure"])
    ax = gp.plots.learning_curves(Figure().add_subplot(), ds, forecast=asked)
    _, measured, forecast = ax.lines
    expected = gp.forecast(ds.sel(learner="closure"), end)
    assert forecast.get_xydata()[-1] == pytest.approx([end, expected["error"].item()])
    assert forecast.get_color() == measured.get_color()
    assert (forecast.is_dashed(), measured.is_dashed()) == (True, False)
    assert ax.get_ylim()[0] < expected["error"]
    assert [text.get_text() for text in ax.get_legend().get_texts()][2:] == [
        "no forecast where a curve is irregular",
        "forecast of the mean, with its 90% interval",
    ]


def test_the_commands_picture_has_the_means_that_it_prints():
    errors = closure_errors(np.random.default_rng(0), M, 30)
    few = np.where(np.arange(30) < 3, errors, np.nan)
    ds = grid([few, errors], M, "learner", learner=["few", "closure"])
    without_points, line = series.means(ds, 0.8)
    printed = gp.forecast(ds.sel(learner="closure"), M, confidence=0.8)
    assert (len(without_points.x), line.x.tolist()) == (0, M)
    for drawn, name in (line.y, "error"), (line.low, "error_low"), (line.high, "error_high"):
        assert drawn == pytest.approx(printed[name].values)
