"""Reading TOML text. If it is not valid, the message gives the line at fault and what to type."""

import re
import tomllib
from collections.abc import Iterator
from typing import Any, NamedTuple

from geopac_dist._text import printable_lines
from geopac_dist.errors import InputError
from geopac_dist.study.spec.advice import on_wrong_value
from geopac_dist.study.spec.places import MAX_TYPED, keys_of, places_in
from geopac_dist.study.spec.retyping import retypings, without_comment

#: A longer line is not retyped.
_MAX_LINE = 300

_NAME = r"""(?:[A-Za-z0-9_-]+|"[^"\\]*"|'[^']*')"""
_DOTTED = rf"{_NAME}(?: *\. *{_NAME})*"

#: The start of a key's line, or a heading, neither of which can be inside a list.
_STATEMENT = re.compile(
    rf"\s*(?:(?P<key>{_DOTTED})\s*=|\[\[?\s*(?=[A-Za-z])(?P<table>{_DOTTED})\s*\])"
)


class _Fault(NamedTuple):
    line: int  #: From 1. It is one past the last line if the text ends too soon.
    cause: str


def parse_toml(text: str, name: str = "The spec") -> dict[str, Any]:
    """Return the keys of some TOML, which messages call `name`."""
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        lines = text.replace("\r\n", "\n").split("\n")
        fault = _as_fault(error, lines)
        if len(text) <= MAX_TYPED:
            fault = _explained(lines, _fault(lines) or fault)
        line = min(fault.line, len(text.rstrip().split("\n")))
        cause = printable_lines(fault.cause)
        raise InputError(f"{name} is not valid TOML (at line {line}). {cause}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid TOML: {error}.") from None


def _fault(lines: list[str]) -> _Fault | None:
    """Return where tomllib stops reading, and why."""
    try:
        tomllib.loads("\n".join(lines) + "\n")
    except (ValueError, RecursionError) as error:
        return _as_fault(error, lines)
    return None


def _as_fault(error: Exception, lines: list[str]) -> _Fault:
    cause, _, where = str(error).rpartition(" (at ")
    found = re.match(r"line (\d+)", where)
    return _Fault(int(found[1]) if found else len(lines) + 1, f"{cause}.")


def _explained(lines: list[str], fault: _Fault) -> _Fault:
    """Return a fault in a user's words. It may lie before the line where tomllib stops."""
    text = "\n".join(lines)
    if "\r" in text:
        line = text.count("\n", 0, text.index("\r")) + 1
        return _Fault(line, "A line ends with CR alone. Save it with Unix or Windows line ends.")
    if re.match(r"\s*\{", text):
        return _Fault(
            1,
            "It looks like JSON or a Python dict. TOML has no outer braces: write each key on a"
            " line of its own, as in trials = 50, and each table under a heading, such as [grid].",
        )
    start = _start_of_statement(lines, fault.line)
    if _is_repeat(fault):
        return _repeated(lines, start, fault)
    codes = [without_comment(line) for line in lines[fault.line - 1 :]]
    depths = [code.count("{") - code.count("}") for code in codes]
    if depths and depths[0] > 0 and min(depths) < 0:
        return _Fault(
            fault.line,
            "A table in braces must end on the line where it starts. Join its lines, or put its"
            " keys under a heading, such as [search], with one key on each line.",
        )
    for number, retyped, rules in _guesses(lines, start, fault.line):
        if _mends([*lines[: number - 1], *retyped.split("\n"), *lines[number:]], fault, retyped):
            shown = f"\n{retyped}" if "\n" in retyped else f" {retyped.strip()}"
            return _Fault(number, f"{' '.join(dict.fromkeys(rules))} Type:{shown}")
    return _without_guess(lines, start, fault)


def _mends(lines: list[str], fault: _Fault, retyped: str) -> bool:
    """Return whether lines with one `retyped` are read beyond a fault, and leave no list open."""
    after = _fault(lines)
    if after is None or _is_repeat(after):
        return True
    if after.line <= fault.line + retyped.count("\n"):
        return False
    return not (_has_ended(lines, after.line) and _fault(lines[: after.line - 1]))


def _has_ended(lines: list[str], number: int) -> bool:
    """Return whether a line cannot belong to the value before it."""
    return number > len(lines) or bool(_STATEMENT.match(lines[number - 1]))


def _is_repeat(fault: _Fault) -> bool:
    """Return whether the line is well formed, but gives a key that was given before."""
    return fault.cause.startswith(("Cannot", "Duplicate"))


def _start_of_statement(lines: list[str], stop: int) -> int:
    """Return the line on which the key begins that tomllib was reading when it stopped."""
    if stop <= len(lines) and _fault(lines[: stop - 1]) is None:
        return stop
    numbers = range(stop - 1, 0, -1)
    starts = [number for number in numbers if _STATEMENT.match(lines[number - 1])]
    return next((number for number in starts[:20] if _fault(lines[: number - 1]) is None), stop)


def _guesses(lines: list[str], start: int, stop: int) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the number of a line, what it may have been meant as, and the rules that say so."""
    filled = [n for n in range(start, stop) if without_comment(lines[n - 1]).strip()]
    if filled and len(before := lines[filled[-1] - 1]) <= _MAX_LINE:
        code = without_comment(before)
        comment = before.removeprefix(code)
        if _has_ended(lines, stop):
            where = "here" if filled[-1] == start else f"on line {start}"
            for closer in "]", "]]", "] }":
                closed = code.removesuffix(",") + closer + comment
                yield filled[-1], closed, [f"The list that starts {where} is not closed."]
            return
        yield filled[-1], f"{code},{comment}", ["A comma follows each value in a list."]
    if stop <= len(lines) and len(lines[stop - 1]) <= _MAX_LINE:
        rules = []
        for retyped, rule in retypings(lines[stop - 1]):
            rules.append(rule)
            yield stop, retyped, rules


def _without_guess(lines: list[str], start: int, fault: _Fault) -> _Fault:
    """Return a fault that no retyping of one line mends."""
    if start < fault.line and _has_ended(lines, fault.line):
        return _Fault(start, "The value that starts here lacks its closing bracket or quotes.")
    code = without_comment(lines[min(fault.line, len(lines)) - 1]).strip()
    if code.startswith("```"):
        advice = "The fence around a block of code is no part of it. Remove each line of ```."
    elif re.search(r"\b(None|null)\b", code):
        advice = "TOML has no None. Remove the key, or for a parameter type { none = true }."
    elif re.fullmatch(r"[\w.-]+\s*[=:]", code):
        advice = "The key has no value. Give it one on the same line, after =, or remove the line."
    elif "=" in code or start < fault.line:
        advice = (
            'Write the value out: a number such as 0.1, text such as "parity", or a list such as'
            " [1, 2, 3]."
        )
    else:
        advice = "A line holds key = value, a [heading] or a # comment. Correct it, or remove it."
    return _Fault(fault.line, advice)


def _repeated(lines: list[str], start: int, fault: _Fault) -> _Fault:
    """Return the fault of a key or a table that is given twice."""
    found = _STATEMENT.match(lines[start - 1])
    if fault.cause.startswith("Duplicate") or not found:
        return _Fault(fault.line, f"{fault.cause} Give each key once.")
    earlier = places_in("\n".join(lines[: start - 1]))
    keys = keys_of(found["key"] or found["table"])
    if found["key"]:
        statements = filter(None, (_STATEMENT.match(lines[place.line - 1]) for place in earlier))
        if headings := [statement["table"] for statement in statements if statement["table"]]:
            keys = (*keys_of(headings[-1]), *keys)
    elif keys == ("exclude",):
        return _Fault(
            start, "Head each of several exclusions with [[exclude]], in double brackets."
        )
    elif keys[0] == "learners":
        return _Fault(start, "`learners` lists names. Head a variant's table as [learner.LABEL].")
    values = [place for place in earlier if place.value is not None]
    if listing := [place for place in values if len(keys) > 1 and place.keys == keys[:1]]:
        advice = on_wrong_value(keys[:1], "dict_type", listing[0].value)
        return _Fault(listing[0].line, f"{keys[0]} is a table on line {start}. {advice}")
    same = [place.line for place in earlier if place.keys[: len(keys)] == keys]
    if same and found["key"]:
        advice = "Keep one. For several values, write a list, such as [1, 2]."
        return _Fault(start, f"{found['key']} is set on line {same[-1]} too. {advice}")
    where = f"on line {same[0]}" if same else "above"
    return _Fault(start, f"This table is begun {where} already. Put all its keys in one place.")
