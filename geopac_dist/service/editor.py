"""Where in a spec an error lies."""

import re


def line_of(message: str, spec: str) -> int | None:
    """Return the number of the line that an error is about, if just one line fits it.

    >>> line_of("grid.m: must be a valid integer", "trials = 2\\n[grid]\\nm = 'x'")
    3
    """
    message = message.partition("\n")[0]
    if found := re.search(r"\(at line (\d+)", message):
        return int(found[1])
    lines = [line.partition("#")[0] for line in spec.split("\n")]
    keys = re.findall(r"^(?:Unknown key ')?(?:[\w-]+\.)*(\w+)(?:[:']| is | reaches )", message)
    patterns = [rf"(^|[{{,])\s*{key}\s*=" for key in keys]
    for word in reversed(re.findall(r"'([^']+)'", message.partition("Did you mean")[0])):
        patterns += [rf"[\"']{re.escape(word)}[\"']|^\s*{re.escape(word)}\s*="]
    for pattern in patterns[:10]:
        if len(fits := [n for n, line in enumerate(lines, 1) if re.search(pattern, line)]) == 1:
            return fits[0]
    return None
