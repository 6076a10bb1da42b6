"""Whether a user's learner, target or distribution does what a study relies on."""

import contextlib
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from scipy.stats import ks_2samp

from geopac_dist._labels import as_labels
from geopac_dist._processes import forks_end_here
from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import InputError, NotApplicableError, suggestion
from geopac_dist.learners.base import predict_positive
from geopac_dist.learners.registry import LEARNERS, instantiate
from geopac_dist.plugins.loading import entry_points, import_object, is_import_path
from geopac_dist.plugins.objects import Prototype
from geopac_dist.plugins.parameters import with_none
from geopac_dist.problems.base import Concept
from geopac_dist.problems.own import UserDistribution, UserTarget
from geopac_dist.problems.streams import BLOCK, generator
from geopac_dist.study import limits
from geopac_dist.study.construction import METHODS, resolve

_SAMPLE_SIZE = 60
_N_TARGETS = 5

#: The chance that a sound distribution is called faulty.
_FALSE_ALARM = 1e-9

#: Functions that raise on a fault, by the rule that each checks.
_Checks: TypeAlias = dict[str, Callable[[], object]]


class CheckResult(NamedTuple):
    """The rule that was checked, and how the plug-in breaks it, if it does."""

    check: str
    fault: str | None


class _FaultError(Exception):
    pass


def check_plugin(
    plugin: Any, params: Mapping[str, Any] | None = None, *, d: int = 2, s: int = 2
) -> None:
    """Try a learner, a target or a distribution of your own against the rules of a study.

    Parameters
    ----------
    plugin : str, class or object
        An entry point's name, "package.module:Class", a class, or an instance.
    params : dict, optional
        Its parameters.
    d, s : int
        The dimension, and for a target its size.

    Raises
    ------
    ValueError
        With each rule that it breaks.

    Examples
    --------
    >>> check_plugin("sklearn.tree:DecisionTreeClassifier", {"max_depth": 3})
    """
    kind, results = examine(plugin, params or {}, d, s)
    if faults := [f"\n  {check}: {fault}" for check, fault in results if fault]:
        raise InputError(f"The {kind} is faulty:{''.join(faults)}")


@forks_end_here()
def examine(
    plugin: Any, params: Mapping[str, Any], d: int, s: int
) -> tuple[str, list[CheckResult]]:
    """Return a plug-in's kind and the results of its checks. If the first fails, no others run."""
    if not (1 <= d <= limits.MAX_D and 1 <= s <= limits.MAX_S):
        raise InputError(f"d must be from 1 to {limits.MAX_D:,}, and s to {limits.MAX_S:,}.")
    params = {key: with_none(value) for key, value in params.items()}
    code = _find_class(plugin) if isinstance(plugin, str) else plugin
    kind = next((kind for kind, method in METHODS.items() if hasattr(code, method)), None)
    if kind is None:
        raise InputError(f"{plugin!r} is no plug-in: it has none of {', '.join(METHODS.values())}.")
    if kind == "learner":
        checks = _learner_checks(Prototype.of(code, params, []), d)
    else:
        if params and not inspect.isclass(code):
            raise InputError(f"An instance of a {kind} has its parameters. Pass its class instead.")
        instance = instantiate(code, code.__name__, params) if inspect.isclass(code) else code
        if kind == "target":
            checks = _target_checks(UserTarget(make=lambda: instance), d, s)
        else:
            checks = _distribution_checks(UserDistribution(make=lambda: instance), d)
    results = (CheckResult(rule, _fault_in(check)) for rule, check in checks.items())
    first = next(results)
    return kind, [first] if first.fault else [first, *results]


def _find_class(name: str) -> Any:
    key = name.strip().casefold()
    if is_import_path(name):
        return import_object(resolve("learner", name))
    installed = {kind: entry_points(kind) for kind in METHODS}
    uses = [resolve(kind, key) for kind in METHODS if key in installed[kind]]
    if len(uses) > 1:
        raise InputError(f"{name!r} names {' and '.join(uses)}. Give one of those.")
    if uses and is_import_path(uses[0]):
        return import_object(uses[0])
    if key in LEARNERS:
        return LEARNERS[key]
    known = [other for names in installed.values() for other in names]
    raise InputError(
        f"No installed plug-in is named {name!r}. {suggestion(name, known)} Any other class is"
        ' named as "package.module:Class".'
    )


def _fault_in(check: Callable[[], object]) -> str | None:
    try:
        with forks_end_here():
            check()
    except _FaultError as fault:
        return str(fault)
    except NotApplicableError as reason:
        return f"It declines ({reason}), so it is not checked. Try another d or s."
    except (Exception, SystemExit) as error:
        return f"{type(error).__name__}: {error}"
    return None


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise _FaultError(fault)


def _points(stream: str, n: int, d: int) -> Floats:
    return generator("check", stream).random((n, d))


def _check_pointwise(label: Callable[[Floats], Bools], d: int) -> None:
    X = _points("test", 400, d)
    order = np.argsort(X[:, 0])
    parts = [label(X[rows]) for rows in np.split(order, [1, 40, 200])]
    _require(
        np.array_equal(np.concatenate(parts), label(X)[order]),
        "A point's label depends on the other rows of X, or on chance. Label each row on its own.",
    )


def _learner_checks(prototype: Prototype, d: int) -> _Checks:
    X, X_test = _points("train", _SAMPLE_SIZE, d), _points("test", 400, d)
    # Some wrong labels leave a learner choices to make.
    y = as_labels((X[:, 0] > 0.5) ^ (np.arange(_SAMPLE_SIZE) % 7 == 0))

    def fit(labels: Any) -> Any:
        learner = prototype.make({}, random_state=0)
        learner.fit(X[: len(labels)].copy(), labels.copy())
        return learner

    def predictor(labels: Any) -> Callable[[Floats], Bools]:
        learner = fit(labels)
        return lambda points: predict_positive(learner, points.copy())

    def repeats() -> None:
        first = predictor(y)(X_test)
        for _ in range(3):
            fit(1 - y)
            _require(
                np.array_equal(predictor(y)(X_test), first),
                "Two fits of one sample differ. Take `random_state` as a parameter, draw only from"
                " it, and keep nothing between fits.",
            )

    def leaves_points() -> None:
        points = X_test.copy()
        predict_positive(fit(y), points)
        _require(np.array_equal(points, X_test), "predict writes to X. Work on a copy.")

    def survives_one_class(m: int) -> None:
        for label in False, True:
            try:
                with contextlib.suppress(NotApplicableError):
                    predictor(as_labels(np.full(m, label)))(X_test)
            except Exception as error:
                raise _FaultError(
                    f"{type(error).__name__}: {str(error).rstrip('.')}. Such trials, which a"
                    " small m gives, would fail. Predict the one class that was seen."
                ) from error

    return {
        "fits, and predicts 0 or 1": lambda: predictor(y)(X_test),
        "repeats itself": repeats,
        "labels each point on its own": lambda: _check_pointwise(predictor(y), d),
        "leaves test points unchanged": leaves_points,
        "survives one class": lambda: survives_one_class(_SAMPLE_SIZE),
        "survives one example": lambda: survives_one_class(1),
    }


def _target_checks(target: UserTarget, d: int, s: int) -> _Checks:
    X = _points("reference", BLOCK, d)

    def draw(number: int) -> Concept:
        return target.draw(generator("check", "target", number), s, X)

    def repeats() -> None:
        concepts = [draw(number) for number in range(_N_TARGETS)]
        for number, concept in enumerate(concepts):
            _require(
                np.array_equal(concept(X), draw(number)(X)),
                "One seed gives two targets. Draw only from `rng`, and keep nothing in `self`.",
            )

    def has_both_classes() -> None:
        is_mixed = any(0 < draw(number)(X).mean() < 1 for number in range(_N_TARGETS))
        _require(is_mixed, "It gives all of `points` one label. Place it where they lie.")

    return {
        "draws a function that labels points": lambda: draw(0)(X),
        "repeats itself": repeats,
        "labels each point on its own": lambda: _check_pointwise(draw(0), d),
        "has both classes": has_both_classes,
    }


def _distribution_checks(distribution: UserDistribution, d: int) -> _Checks:
    def sample(number: int) -> Floats:
        return distribution.sample(generator("check", "points", number), BLOCK, d)

    def repeats() -> None:
        same = np.array_equal(sample(0), sample(0))
        _require(same, "One seed gives two samples. Draw only from `rng`.")

    def follows_seed() -> None:
        differ = not np.array_equal(sample(0), sample(1))
        _require(differ, "Two seeds give one sample, so it would be tested on itself. Use `rng`.")

    def rows_are_alike() -> None:
        head, tail = np.split(sample(0), [BLOCK // 4])
        for others, fault in (
            (tail, "Its first rows are unlike the rest, and a small sample is just those."),
            (sample(1), "Each call draws from another distribution, and a trial makes many."),
        ):
            chance = ks_2samp(head, others, method="asymp").pvalue.min()
            _require(chance * 2 * d > _FALSE_ALARM, f"{fault} Draw each row independently.")

    return {
        "gives n finite points": lambda: sample(0),
        "repeats itself": repeats,
        "follows its seed": follows_seed,
        "is the same in every row": rows_are_alike,
    }
