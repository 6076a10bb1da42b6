"""Archives filled with made-up outcomes and no cluster."""

from dataclasses import replace

import numpy as np

import geopac_dist as gp
from geopac_dist.archive.segments import Provenance
from geopac_dist.study.keys import TrialKey
from geopac_dist.study.records import Outcome, Status
from tests.support.segments import Row

PROBLEM = "parity/uniform/flip"


def register(study, manifest, redo=(), accept=()):
    return study.register(manifest, redo, accept, write=True)


def row(manifest, error, m=8, trial=0, status=Status.OK, learner="greedy", eta=0.0, **others):
    made = manifest.trial(TrialKey(PROBLEM, learner, 2, 2, eta, m, trial))
    measures = {"error": error, "seconds": others.pop("seconds", 1.0)}
    outcome = Outcome(status, measures, others.pop("message", None), others.pop("traceback", None))
    return Row(made, outcome, Provenance(**others))


def at_version(manifest, version, name=("learner", "greedy")):
    component = replace(manifest.components[name], versions=(version,))
    return replace(manifest, components={**manifest.components, name: component})


def dataset_of(study):
    return gp.open_results(str(study.path))


def errors(study):
    return np.nan_to_num(dataset_of(study).error.values.ravel(), nan=-1).tolist()


def segments(study):
    return [study.path / "journal" / name for name in (study.path / "journal").listing()]


def overwrite(path, old, new):
    data = path.read()
    assert old in data
    path.delete()
    path.create(data.replace(old, new))
