"""The names by which a spec asks for each part of a problem."""

from geopac_dist.problems import distributions, noise, targets
from geopac_dist.problems.base import Distribution, Noise, Target

TARGETS: dict[str, type[Target]] = {
    "parity": targets.Parity,
    "random": targets.RandomCells,
    "intersection": targets.Intersection,
    "union": targets.Union,
}

DISTRIBUTIONS: dict[str, type[Distribution]] = {
    "uniform": distributions.Uniform,
    "gaussian": distributions.Gaussian,
    "cauchy": distributions.Cauchy,
    "clusters": distributions.Clusters,
    "sphere": distributions.Sphere,
    "lattice": distributions.Lattice,
    "boundary": distributions.Boundary,
}

NOISES: dict[str, type[Noise]] = {
    "flip": noise.Flip,
    "adversarial-label": noise.AdversarialLabel,
    "malicious": noise.Malicious,
}
