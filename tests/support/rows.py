"""Archives filled with made-up outcomes and no cluster."""

from dataclasses import replace

import numpy as np

import geopac_dist as gp
from geopac_dist.archive.segments import Provenance, Row
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.records import Outcome, Status

PROBLEM = "parity/uniform/flip"


def register(study, request, redo=(), accept=()):
    return study.register(request, redo, accept, write=True)


def row(request, error, m=8, trial=0, status=Status.OK, learner="greedy", eta=0.0, **others):
    identity = request.trial(TrialKey(PROBLEM, learner, 2, 2, eta, m, trial))
    measures = {"error": error, "seconds": others.pop("seconds", 1.0)}
    outcome = Outcome(status, measures, others.pop("message", None), others.pop("traceback", None))
    return Row(identity, outcome, Provenance(**others))


def at_version(request, version, name=("learner", "greedy")):
    component = replace(request.components[name], versions=(version,))
    return replace(request, components={**request.components, name: component})


def grid_of(study):
    return gp.open_results(str(study.path))


def errors(study):
    return np.nan_to_num(grid_of(study).error.values.ravel(), nan=-1).tolist()


def stored(place):
    """The bytes of every file under a place."""
    if place.is_file():
        return {str(place): place.read()}
    return {path: data for name in place.listing() for path, data in stored(place / name).items()}


def segments(study):
    return [study.path / "journal" / name for name in (study.path / "journal").listing()]


def overwrite(place, old, new):
    data = place.read()
    assert old in data
    place.delete()
    place.create(data.replace(old, new))
