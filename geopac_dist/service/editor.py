"""What the spec editor starts from, and where in a spec an error lies."""

import functools
import re
import tomllib
from pathlib import Path

_PACKAGE = Path(__file__).parents[1]


@functools.cache
def workflows() -> dict[str, str]:
    """Return the spec of each ready workflow, with its name in it. The quickstart is first."""
    # A wheel has them inside the package, and a clone beside it.
    paths = [*_PACKAGE.glob("workflows/*.toml")] or [*_PACKAGE.parent.glob("workflows/*.toml")]
    texts = {}
    for path in sorted(paths, key=lambda path: (path.stem != "quickstart", path.stem)):
        text = path.read_text(encoding="utf-8")
        named = "name" in tomllib.loads(text)
        texts[path.stem] = text if named else f'name = "{path.stem}"\n{text}'
    return texts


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
