"""Keeping a learner's warning from being printed for each of thousands of trials."""

import warnings
from typing import Any


def show_each_warning_once() -> None:
    """Show no warning again that has been shown, with the same text and from the same line.

    Python's own filters forget what they have shown whenever any code changes a filter, as
    scikit-learn does in each fit.
    """
    show = warnings.showwarning
    shown: set[tuple[str, int, str]] = set()

    def show_once(message: Any, category: Any, filename: str, lineno: int, *rest: Any) -> None:
        if (place := (filename, lineno, str(message))) not in shown:
            shown.add(place)
            show(message, category, filename, lineno, *rest)

    warnings.showwarning = show_once  # type: ignore[assignment]
