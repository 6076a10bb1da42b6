"""Whether a user's learner, target or distribution does what a study relies on."""

import contextlib
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import ks_2samp

from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import InputError, NotApplicableError, suggestion
from geopac_dist.learners.base import predict_positive
from geopac_dist.learners.registry import LEARNERS, instance_of
from geopac_dist.plugins.loading import entry_points, import_object, is_import_path
from geopac_dist.plugins.objects import Prototype
from geopac_dist.problems.base import Concept
from geopac_dist.problems.own import OwnDistribution, OwnTarget
from geopac_dist.problems.streams import BLOCK, generator
from geopac_dist.study import limits
from geopac_dist.study.construction import METHODS, resolve

_M = 60
_TARGETS = 5

#: The chance that a sound distribution is called faulty.
_FALSE_ALARM = 1e-9


class Verdict(NamedTuple):
    """The result of one check."""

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
    kind, verdicts = examine(plugin, params or {}, d, s)
    if faults := [f"\n  {check}: {fault}" for check, fault in verdicts if fault]:
        raise InputError(f"The {kind} is faulty:{''.join(faults)}")


def examine(plugin: Any, params: Mapping[str, Any], d: int, s: int) -> tuple[str, list[Verdict]]:
    """The plug-in's kind, and its verdicts. The others follow only if the first is good."""
    if not (1 <= d <= limits.MAX_D and 1 <= s <= limits.MAX_S):
        raise InputError(f"d must be from 1 to {limits.MAX_D:,}, and s to {limits.MAX_S:,}.")
    code = _code(plugin) if isinstance(plugin, str) else plugin
    kind = next((kind for kind, method in METHODS.items() if hasattr(code, method)), None)
    if kind is None:
        raise InputError(f"{plugin!r} is no plug-in: it has none of {', '.join(METHODS.values())}.")
    if kind == "learner":
        checks = _LearnerChecks(Prototype.of(code, params, []), d).all()
    else:
        if params and not inspect.isclass(code):
            raise InputError(f"An instance of a {kind} has its parameters. Pass its class instead.")
        part = instance_of(code, code.__name__, params) if inspect.isclass(code) else code
        if kind == "target":
            checks = _TargetChecks(OwnTarget(make=lambda: part), d, s).all()
        else:
            checks = _DistributionChecks(OwnDistribution(make=lambda: part), d).all()
    first, *others = checks.items()
    verdicts = [_verdict(*first)]
    return kind, verdicts + [_verdict(*check) for check in others if not verdicts[0].fault]


def _code(name: str) -> Any:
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


def _verdict(name: str, check: Callable[[], object]) -> Verdict:
    try:
        check()
    except _FaultError as fault:
        return Verdict(name, str(fault))
    except NotApplicableError as reason:
        return Verdict(name, f"It declines ({reason}), so it is not checked. Try another d or s.")
    except (Exception, SystemExit) as error:
        return Verdict(name, f"{type(error).__name__}: {error}")
    return Verdict(name, None)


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


class _LearnerChecks:
    def __init__(self, prototype: Prototype, d: int) -> None:
        self._prototype, self._d = prototype, d
        self._X, self._test = _points("train", _M, d), _points("test", 400, d)
        # Some wrong labels leave a learner choices to make.
        self._y = ((self._X[:, 0] > 0.5) ^ (np.arange(_M) % 7 == 0)).astype(np.int8)

    def all(self) -> dict[str, Callable[[], object]]:
        return {
            "fits, and predicts 0 or 1": lambda: self._fit(self._X, self._y)(self._test.copy()),
            "repeats itself": self._repeats,
            "labels each point on its own": lambda: _check_pointwise(self._fitted(), self._d),
            "leaves test points unchanged": self._leaves_points,
            "survives one class": functools.partial(self._survives, _M),
            "survives one example": functools.partial(self._survives, 1),
        }

    def _fit(self, X: Floats, y: Any) -> Callable[[Floats], Bools]:
        learner = self._prototype.make({}, random_state=0)
        learner.fit(X.copy(), y.copy())
        return functools.partial(predict_positive, learner)

    def _fitted(self) -> Callable[[Floats], Bools]:
        predict = self._fit(self._X, self._y)
        return lambda X: predict(X.copy())

    def _repeats(self) -> None:
        first = self._fitted()(self._test)
        for _ in range(3):
            self._fit(self._X, 1 - self._y)
            _require(
                np.array_equal(self._fitted()(self._test), first),
                "Two fits of one sample differ. Take `random_state` as a parameter, draw only from"
                " it, and keep nothing between fits.",
            )

    def _leaves_points(self) -> None:
        self._fit(self._X, self._y)(X := self._test.copy())
        _require(np.array_equal(X, self._test), "predict writes to X. Work on a copy.")

    def _survives(self, m: int) -> None:
        for label in 0, 1:
            try:
                with contextlib.suppress(NotApplicableError):
                    self._fit(self._X[:m], np.full(m, label, np.int8))(self._test.copy())
            except Exception as error:
                raise _FaultError(
                    f"{type(error).__name__}: {str(error).rstrip('.')}. Such trials, which a"
                    " small m gives, would fail. Predict the one class that was seen."
                ) from error


class _TargetChecks:
    def __init__(self, target: OwnTarget, d: int, s: int) -> None:
        self._target, self._d, self._s = target, d, s
        self._X = _points("reference", BLOCK, d)

    def all(self) -> dict[str, Callable[[], object]]:
        return {
            "draws a function that labels points": lambda: self._draw(0)(self._X),
            "repeats itself": self._repeats,
            "labels each point on its own": lambda: _check_pointwise(self._draw(0), self._d),
            "has both classes": self._has_both,
        }

    def _draw(self, number: int) -> Concept:
        return self._target.draw(generator("check", "target", number), self._s, self._X)

    def _repeats(self) -> None:
        concepts = [self._draw(number) for number in range(_TARGETS)]
        for number, concept in enumerate(concepts):
            _require(
                np.array_equal(concept(self._X), self._draw(number)(self._X)),
                "One seed gives two targets. Draw only from `rng`, and keep nothing in `self`.",
            )

    def _has_both(self) -> None:
        _require(
            any(0 < self._draw(number)(self._X).mean() < 1 for number in range(_TARGETS)),
            "It gives all of `points` one label. Place it where they lie.",
        )


class _DistributionChecks:
    def __init__(self, distribution: OwnDistribution, d: int) -> None:
        self._distribution, self._d = distribution, d

    def all(self) -> dict[str, Callable[[], object]]:
        return {
            "gives n finite points": lambda: self._block(0),
            "repeats itself": self._repeats,
            "follows its seed": self._follows,
            "is the same in every row": self._is_steady,
        }

    def _block(self, number: int) -> Floats:
        return self._distribution.sample(generator("check", "points", number), BLOCK, self._d)

    def _repeats(self) -> None:
        same = np.array_equal(self._block(0), self._block(0))
        _require(same, "One seed gives two samples. Draw only from `rng`.")

    def _follows(self) -> None:
        differ = not np.array_equal(self._block(0), self._block(1))
        _require(differ, "Two seeds give one sample, so it would be tested on itself. Use `rng`.")

    def _is_steady(self) -> None:
        first, cut = self._block(0), BLOCK // 4
        for others, fault in (
            (first[cut:], "Its first rows are unlike the rest, and a small sample is just those."),
            (self._block(1), "Each call draws from another distribution, and a trial makes many."),
        ):
            chance = ks_2samp(first[:cut], others, method="asymp").pvalue.min()
            _require(chance * 2 * self._d > _FALSE_ALARM, f"{fault} Draw each row independently.")
