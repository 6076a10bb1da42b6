"""Folders of the checkout that tests read."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"

#: Modules that stand for a user's own. They are on the path, so a spec can say "plugins:Constant".
USER_CODE = ROOT / "tests" / "user_code"
