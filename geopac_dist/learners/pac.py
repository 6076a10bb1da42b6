"""Learn(eps, delta), the interface of Bshouty et al., with held-out examples as its proof."""

import math
from dataclasses import dataclass
from numbers import Real
from typing import Any, cast

import numpy as np
from scipy.special import bdtr
from sklearn.base import clone
from sklearn.dummy import DummyClassifier

from geopac_dist._labels import as_labels, checked_labels
from geopac_dist._typing import Bools, Floats
from geopac_dist.errors import InputError, NotApplicableError
from geopac_dist.learners.base import check_eta
from geopac_dist.learners.registry import make_learner
from geopac_dist.learners.sq.noisy_oracle import Draw, draw_examples
from geopac_dist.stats.binomial import upper_limit

# A stated eta is refused if, at that rate, so few disagreements would have less than this chance.
_IMPLAUSIBLE = 1e-9

_MAX_EXAMPLES = 10**18


@dataclass(frozen=True)
class Certified:
    """A hypothesis, and a bound on its error.

    Attributes
    ----------
    hypothesis
        The fitted classifier. It predicts 0 or 1.
    error_bound : float
        A bound on its disagreement with the noise-free target, which holds with probability at
        least 1 - delta.
    n_train, n_test : int
        The examples that it was fitted to, and the fresh ones behind the bound.
    n_examples, n_looks : int
        All the examples drawn, and the tests made, up to this one.
    """

    hypothesis: Any
    error_bound: float
    n_train: int
    n_test: int
    n_examples: int
    n_looks: int


class BudgetError(RuntimeError):
    """`pac_learn` ran out of examples. `best` is its result with the least bound, which holds."""

    def __init__(self, message: str, best: Certified) -> None:
        super().__init__(message)
        self.best = best

    def __reduce__(self) -> tuple[Any, ...]:
        return BudgetError, (str(self), self.best)


def pac_learn(
    draw: Draw,
    eps: float,
    delta: float,
    *,
    eta: float | None = None,
    learner: Any = None,
    max_examples: float = 1e6,
) -> Certified:
    """Learn to error `eps` with confidence `1 - delta`, without knowing the target's size.

    It fits the examples so far, and tests the hypothesis on as many fresh ones. If the exact
    binomial bound on its error is over `eps`, those join the sample, which so doubles. Look k may
    err with probability delta / (k (k + 1)), so all the bounds hold together, for any target and
    any learner.

    Parameters
    ----------
    draw : callable
        `draw(n)` returns `n` new, independent examples: points of shape (n, d), and labels of 0
        and 1.
    eps, delta : float
        The error to reach, under 0.5, and the chance that the bound is wrong.
    eta : float, optional
        The rate at which labels are flipped. The bound holds if the true rate is at least this, and
        under 0.5; too high a value gives a false bound, and often no error. By default it is
        unknown. Noise then counts as error, so an `eps` under the true rate cannot be certified.
    learner : str or classifier, optional
        A name for `make_learner`, or a classifier to copy. By default `greedy` if `eta` is 0, and
        else `sq`.
    max_examples : float
        The most examples to draw.

    Returns
    -------
    Certified
        With the `hypothesis`, and an `error_bound` of at most `eps`.

    Raises
    ------
    BudgetError
        If `max_examples` did not suffice.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> def draw(n):
    ...     X = rng.random((n, 2))
    ...     return X, (X[:, 0] > 0.5) ^ (X[:, 1] > 0.3) ^ (rng.random(n) < 0.1)
    >>> result = pac_learn(draw, eps=0.05, delta=0.05, eta=0.1)
    >>> result.error_bound <= 0.05, result.hypothesis.predict([[0.9, 0.1]]).tolist()
    (True, [1])
    """
    _check_arguments(draw, eps, delta, eta, max_examples)
    template = _resolve_learner(learner, eta)
    budget = int(max_examples)
    flips = eta or 0.0
    # No smaller test could certify even a hypothesis with no mistake.
    first_size = math.ceil(min((math.log(delta) - math.log(2)) / math.log1p(-eps), _MAX_EXAMPLES))
    if 2 * first_size > budget:
        raise InputError(
            f"Certifying eps = {eps:g} at delta = {delta:g} takes at least {2 * first_size:,}"
            f" examples, and max_examples is {budget:,}. Raise it, or raise eps."
        )
    X, y = draw_examples(draw, first_size)
    hypothesis, n_train = _fitted_copy(template, X, y), first_size
    results: list[Certified] = []
    refusal = ""
    while True:
        look = len(results) + 1
        n = min(len(X), budget - len(X))
        X_test, y_test = draw_examples(draw, n)
        if X_test.shape[1] != X.shape[1]:
            raise InputError(f"draw gave {X.shape[1]} columns, and then {X_test.shape[1]}.")
        X, y = np.concatenate([X, X_test]), np.concatenate([y, y_test])
        wrong = _count_mistakes(hypothesis.predict(X_test), y_test)
        _check_rate(wrong, n, flips)
        # No test can show an error of 0. Such a limit speaks against eta, so it certifies nothing.
        bound = error_bound(wrong, n, flips, delta / (look * (look + 1))) or 1.0
        results.append(Certified(hypothesis, bound, n_train, n, len(X), look))
        if bound <= eps:
            return results[-1]
        if len(X) == budget:
            best = min(results, key=lambda result: result.error_bound)
            raise BudgetError(_budget_message(best, eps, eta, budget, refusal), best)
        # A hypothesis that looks good enough needs only a longer test.
        if not refusal and _true_error(wrong / n, flips) > eps / 2:
            try:
                hypothesis, n_train = _fitted_copy(template, X, y), len(X)
            except NotApplicableError as reason:
                refusal = str(reason)


def error_bound(wrong: int, n: int, eta: float, alpha: float) -> float:
    """Return the Clopper-Pearson limit on the error, given `wrong` of `n` noisy labels."""
    limit = float(upper_limit(wrong, n, alpha))
    # Past a half, more noise than `eta` would lower the disagreement, and so hide error.
    return max(_true_error(limit, eta), 0.0) if limit < 0.5 else 1.0


def _true_error(disagreement: float, eta: float) -> float:
    """Return the error for which flips give this disagreement: eta + (1 - 2 eta) error."""
    return (disagreement - eta) / (1 - 2 * eta)


def _fitted_copy(template: Any, X: Floats, y: Bools) -> Any:
    """Return a fitted copy, or a constant if the classifier refuses a sample of one class."""
    learner = clone(template, safe=False)
    labels = as_labels(y)
    try:
        learner.fit(X.copy(), labels.copy())
    except ValueError as error:
        if isinstance(error, NotApplicableError) or y.any() != y.all():
            raise
        return DummyClassifier().fit(X, labels)
    return learner


def _count_mistakes(predicted: Any, y: Bools) -> int:
    try:
        return int(np.count_nonzero(checked_labels(predicted, len(y), "predict") != y))
    except ValueError as error:
        raise InputError(f"The learner's {error}") from None


def _resolve_learner(learner: Any, eta: float | None) -> Any:
    if learner is None:
        learner = "greedy" if eta == 0 else "sq"
    if isinstance(learner, str):
        return make_learner("sq", eta=eta) if learner.casefold() == "sq" else make_learner(learner)
    if isinstance(learner, type) or not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise InputError(
            f"learner must be a name, or an object with fit and predict, not {learner!r}."
        )
    return learner


def _check_arguments(draw: object, eps: Any, delta: Any, eta: Any, max_examples: Any) -> None:
    if not callable(draw):
        raise InputError("draw must be a function: draw(n) returns n new points and their labels.")
    for name, value, limit in ("eps", eps, 0.5), ("delta", delta, 1.0):
        if not (isinstance(value, Real) and 0 < float(value) < limit):
            raise InputError(f"{name} must be between 0 and {limit:g}, not {value!r}.")
    check_eta(eta, InputError)
    if not (isinstance(max_examples, Real) and 1 <= cast(float, max_examples) <= _MAX_EXAMPLES):
        raise InputError(f"max_examples must be a number from 1 to 1e18, not {max_examples!r}.")


def _check_rate(wrong: int, n: int, eta: float) -> None:
    """Raise InputError if `wrong` is too few: even the target disagrees with a share eta."""
    if bdtr(wrong, n, eta) < _IMPLAUSIBLE:
        raise InputError(
            f"eta = {eta:g} is too high, so no bound would hold: a hypothesis disagrees with only"
            f" {wrong:,} of {n:,} fresh labels. Give a rate that the noise is sure to reach."
        )


def _budget_message(
    best: Certified, eps: float, eta: float | None, budget: int, refusal: str
) -> str:
    message = (
        f"After max_examples = {budget:,} examples the least error bound is {best.error_bound:.3g},"
        f" not eps = {eps:g}. This error's `best` holds that hypothesis."
    )
    if refusal:
        return f"{message} The learner refused a larger sample: {refusal}"
    if not eta:
        message += " Any noise in the labels counts as error, unless eta gives its rate."
    return f"{message} Raise max_examples or eps, or try another learner."
