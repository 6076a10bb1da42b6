"""Trials of a study, run in this process."""

from geopac_dist.study.keys import TrialKey
from geopac_dist.study.trial import run_trial
from tests.support.specs import plan


def first_trial(manifest, d=2, s=2, eta=0.0, m=20, number=0):
    """A trial of the manifest's first learner on its first problem."""
    axes = manifest.grid.axes
    return manifest.trial(TrialKey(axes["problem"][0], axes["learner"][0], d, s, eta, m, number))


def outcome(name, *, d=2, s=2, eta=0.0, m=100, number=0, problem=(), **params):
    """The outcome of one trial of the learner `name` with these parameters."""
    keys = {"learners": ["it"], "learner": {"it": {"use": name, **params}}}
    manifest = plan({"d": d, "s": s, "eta": eta, "m": m}, problem=dict(problem), **keys).manifest
    return run_trial(first_trial(manifest, d, s, eta, m, number))
