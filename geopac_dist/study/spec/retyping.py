"""Guessing what a line that is not TOML was meant to be.

Each rule mends one habit from prose or from another language. They apply in order, each to what
the one before has left, and the caller stops at the first result that tomllib reads.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress

from geopac_dist.errors import InputError
from geopac_dist.study.spec.durations import parse_duration

#: A pattern, what to put in its place, and the rule of TOML that this keeps.
_Rule = tuple[str, str | Callable[[re.Match[str]], str], str]

_STRING = r""""(?:[^"\\]|\\.)*"|'[^']*'"""
_NUMBER = r"[+-]?\d[\d_]*(?:\.\d+)?(?:[eE][+-]?\d+)?"
_KEY = r"""^\s*[\w.\0-]+\s*=\s*"""
_ONE_NUMBER = "(?:trials|seed|timeout|m_min|m_max|max_trials|max_points|work_limit)"
#: A heading, or the line of a key that takes numbers.
_HOLDS_NO_TEXT = rf"\s*(?:\[[^,]*$|(?:{_ONE_NUMBER}|d|s|eta|m|eps|delta)\s*=)"
_KIND = "(?:learner|target|distribution|noise)"
#: A number starts or ends here, and is no part of a word.
_START = r"(?<![\w.])"
_END = r"(?![\w.])"
_GREEK = {"η": "eta", "ε": "eps", "ϵ": "eps", "δ": "delta"}
_QUOTES = "Text needs a straight double quote at each end."
_LIST = "A list has square brackets."
_COMMAS = "One comma stands between two values."
_ARITHMETIC = "A number is written out, with no arithmetic."


def _plain_character(found: re.Match[str]) -> str:
    character = found[0]
    if unicodedata.category(character) in ("Cf", "Cc"):
        return ""
    if unicodedata.category(character) == "Pd" or character == "\N{MINUS SIGN}":
        return "-"
    return unicodedata.normalize("NFKC", character)


def _quoted_heading(found: re.Match[str]) -> str:
    return f'[{found[1]}."{found[2].strip()}"]'


def _seconds(found: re.Match[str]) -> str:
    with suppress(InputError):
        return f"{found[1]}{parse_duration(found[2]):.10g}"
    return found[0]


def _range(found: re.Match[str]) -> str:
    first, last = int(found["first"]), int(found["last"])
    last -= "range" in found[0]
    if found["key"].replace("=", " ").split()[-1].rpartition(".")[2] == "m":
        return f"{found['key']}{{ from = {first}, to = {last} }}"
    return f"{found['key']}{list(range(first, last + 1))}" if 0 <= last - first < 20 else found[0]


def _quoted_words(found: re.Match[str]) -> str:
    """Quote a run of words, unless it is a value already, or is plainly not meant as text."""
    words = found["words"]
    is_value = re.fullmatch(rf"{_NUMBER}|true|false|inf|nan|None|null", words)
    is_code = re.search(r"[\0()]|\.\.\.|^[\d\s.*/+^:e-]+$", words)
    if is_value or is_code or re.match(_HOLDS_NO_TEXT, found.string):
        return found[0]
    return found[0].removesuffix(words) + (f"'{words}'" if "\\" in words else f'"{words}"')


def _closed(found: re.Match[str]) -> str:
    """Close the brackets that are open, and drop or correct those that close nothing."""
    kept = ""
    closers: list[str] = []
    for character in found[0]:
        if character in "[{":
            closers.append("]" if character == "[" else "}")
        elif character in "]})":
            character = closers.pop() if closers else ""
        kept += character
    return kept.rstrip(", ") + "".join(reversed(closers)) if closers else kept


#: For a whole line, whose strings may be broken.
_STRING_RULES: list[_Rule] = [
    (r"[“”„«»]|(?<!\w)[\u2018\u2019`]|[\u2018\u2019`](?!\w)", '"', _QUOTES),
    (
        r'"([^"\']*\\[^"\']*)"',
        r"'\1'",
        "In double quotes a backslash starts an escape, so a Windows path needs single quotes.",
    ),
]

#: For a line without its comment, in which a NUL stands for each string.
_RULES: list[_Rule] = [
    (r"[^\0\t -~]", _plain_character, "It has a character that only looks like a plain one."),
    (r"^(\s*)(?:;|%|//|--\s)|(\s)//", r"\1\2#", "A comment starts with #."),
    (r"^\s*\[+\s*exclude\s*\]*$", "[[exclude]]", "This heading has two brackets at each end."),
    (
        rf"^\s*[\[({{<]*\s*(problem|grid|search|test|{_KIND}\.[\w\0-]+)\s*[\])}}>]*\s*:?$",
        r"[\1]",
        "A table's heading is its name in square brackets.",
    ),
    (
        rf"^\s*\[({_KIND})[ .:/]\s*([\w-]+)\]$",
        r"[\1.\2]",
        "A dot joins the kind to the label.",
    ),
    (
        rf"^\s*\[({_KIND})\.([^\]\0]*[^A-Za-z0-9_\]\0-][^\]\0]*)\]$",
        _quoted_heading,
        "A label needs quotes, unless it has only the letters a to z, digits, _ and -.",
    ),
    (r"^(\s*\[+[\w.]+\]+)\s*(?=\w+\s*=)", "\\1\n", "A heading has a line of its own."),
    (r"[ηεϵδ](?=\s*[=:])", lambda found: _GREEK[found[0]], "A key is spelt in Latin letters."),
    (r"^(\s*[A-Za-z]\w*) ([A-Za-z]\w*)(?=\s*=)", r"\1_\2", "A key has no spaces."),
    (
        r"(^\s*[A-Za-z\0][\w.]*|[{,]\s*[\w\0]+(?=:\s|:\d))"
        r"(?:\s*(?::=|==|=>|<-|:)\s*|\s+(?=[\d\[\0]|\w+$))",
        r"\1 = ",
        "A key and its value are joined by =.",
    ),
    (rf"({_KEY}.*?)\s*[,;]$", r"\1", "Nothing follows a value but a comment."),
    (
        rf"^({_KEY}[^{{\n]*?[\w\]\0])(?:\s*[,;]\s*|\s+)([A-Za-z]\w*\s*=[^{{]*)$",
        lambda found: found[1] + "\n" + re.sub(r"[,;]?\s+(?=[A-Za-z]\w*\s*=)", "\n", found[2]),
        "Each key has a line of its own.",
    ),
    (
        r"(?i)([=\[,]\s*)(?:(true|yes)|false|no)(?=\s*(?:[,\]}]|$))",
        lambda found: found[1] + ("true" if found[2] else "false"),
        "The truth values are true and false, in lower case.",
    ),
    (
        rf"^(?P<key>{_KEY})\[?(?:range\(|(?=\d+\s*[^\d\s,]))(?P<first>\d{{1,9}})\s*"
        r"(?:\.\.\.?|:|-|to|,)\s*(?P<last>\d{1,9})\)?\]?$",
        _range,
        "TOML has no ranges.",
    ),
    (rf"{_START}\.(?=\d)", "0.", "A number needs a digit on each side of its point."),
    (r"(?<=\d)\.(?![\d.A-DF-Za-df-z])", ".0", "A number needs a digit on each side of its point."),
    (r"(=\s*0),(\d+)$", r"\1.\2", "The decimal mark is a point."),
    (
        rf"{_ONE_NUMBER}\s*=\s*\d{{1,3}}(?:[, ]\d{{3}})+$|(?<=\d)[, ]000\b",
        lambda found: re.sub(r"(?<=\d)[, ]|^[, ]", "", found[0]),
        "A number has no commas or spaces.",
    ),
    (rf"(?<![\w.+-])0+(?=\d+{_END})", "", "A whole number has no leading zeros."),
    (rf"({_NUMBER})\s*%", lambda found: f"{float(found[1]) / 100:.10g}", "A rate is a share of 1."),
    (
        rf"{_START}(\d{{1,3}})\s*(?:\^|\*\*)\s*(-?\d\d?){_END}",
        lambda found: f"{int(found[1]) ** int(found[2])}" if int(found[1]) else found[0],
        _ARITHMETIC,
    ),
    (
        rf"{_START}(\d{{1,9}})\s*/\s*([1-9]\d{{0,9}}){_END}",
        lambda found: f"{int(found[1]) / int(found[2]):.6g}",
        _ARITHMETIC,
    ),
    (rf"{_START}(\d+)[kK]{_END}", r"\g<1>000", _ARITHMETIC),
    (r"(timeout\s*=\s*)(\d[^,}]*[^,}\s])", _seconds, "A time is a number of seconds."),
    (r"(?<==)(\s*)(?:c?\(([^()]*)\)|\{([^{}=]+)\})", r"\1[\2\3]", _LIST),
    (r",\s*(?=\})", " ", "No comma comes before }."),
    (r"\s*;\s*(?=[\w\0])|,\s*,\s*", ", ", _COMMAS),
    # A run of words that is a value: it starts after = [ or a comma, and no = follows it.
    (
        r"(?:^|[=\[,])\s*(?P<words>[^\s=\[\]{},#][^=\[\]{},#]*?)(?=\s*(?:[\]},]|$))",
        _quoted_words,
        _QUOTES,
    ),
    (r"(?<=[\d\0\]}])\s+(?=[\d\0\[{]|\w+\s*=)|(?<=\0)(?=\0)", ", ", _COMMAS),
    (rf"^({_KEY})([^\s\[{{][^\[\]]*,[^\[\]]*)\]?$", r"\1[\2]", _LIST),
    (rf"^{_KEY}.*", _closed, "Each bracket that opens must be closed."),
]


def retypings(line: str) -> Iterator[tuple[str, str]]:
    """Yield a line after each of several changes in turn, with the rule that calls for it.

    >>> list(retypings("eta: .2"))[-1]
    ('eta = 0.2', 'A number needs a digit on each side of its point.')
    """
    for pattern, replacement, rule in _STRING_RULES:
        if (changed := re.sub(pattern, replacement, line)) != line:
            yield (line := changed), rule
    code, strings, comment = _split(line)
    if re.search("[\"']", code):  # A quote is left over, so none of them can be trusted.
        code, strings, comment = _split(re.sub(r"\"|(?<!\w)'|'(?!\w)", "", line))
    for pattern, replacement, rule in _RULES:
        if (changed := re.sub(pattern, replacement, code)) != code:
            code = changed
            pieces = zip(code.split("\0"), [*strings, ""], strict=False)
            yield "".join(piece + string for piece, string in pieces) + comment, rule


def without_comment(line: str) -> str:
    """Return a line up to its comment, and with no spaces at its end."""
    return line.removesuffix(_split(line)[2])


def _split(line: str) -> tuple[str, list[str], str]:
    """Return a line's code with a NUL for each string, those strings, and what follows the code."""
    found = re.match(rf"(?:{_STRING}|[^#])*", line)
    code = found[0].rstrip(" \t") if found else ""
    strings = re.findall(_STRING, code)
    return re.sub(_STRING, "\0", code.replace("\0", "")), strings, line[len(code) :]
