"""Follow the tutorial as its reader would, with the `geopac` and the `python` on the path.

Usage: python tutorial.py PAGE FOLDER

It needs only the standard library, so that `.ci/installed` can run it outside the checkout.
"""

import re
import subprocess
import sys
from pathlib import Path


def follow(page, folder):
    """Save a block that starts with a file's name, and run any other.

    A `text` block shows lines, or their starts, of what the block before it printed.
    """
    exports = printed = ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if named := re.match(r"# (\w+\.\w+)\n", block):
            (folder / named[1]).write_text(block, "utf-8")
        elif language in ("sh", "python"):
            command = (
                ["sh", "-ec", exports + block] if language == "sh" else ["python", "-c", block]
            )
            finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert finished.returncode == 0, block + finished.stderr
            printed = finished.stdout
            exports += "".join(re.findall(r"(?m)^export .*\n", block))
        elif language == "text":
            missing = [line for line in block.splitlines() if line != "..." and line not in printed]
            assert not missing, f"{missing} is not in:\n{printed}"
    assert (folder / "m-star.pdf").read_bytes().startswith(b"%PDF")
    assert "quadratic:Quadratic" in (folder / "report.html").read_text("utf-8")


if __name__ == "__main__":
    page, folder = map(Path, sys.argv[1:])
    folder.mkdir()
    follow(page, folder)
