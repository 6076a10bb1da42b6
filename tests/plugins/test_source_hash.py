"""What counts as an edit to a user's code."""

import importlib
import sys

import pytest

import geopac_dist as gp
from geopac_dist.errors import InputError
from tests.support.specs import plan

LEARNER = "class Mine:\n    fit = predict = draw = sample = None\ndef score(trial): ...\n"


@pytest.mark.parametrize(
    "keys",
    [
        {"learners": "pack.main:Mine"},
        {"problem": {"target": "pack.main:Mine"}},
        {"problem": {"distribution": "pack.main:Mine"}},
        {"metrics": "pack.main:score"},
    ],
)
def test_an_edit_counts_in_any_file_that_a_plugin_imports(write, keys):
    def versions():
        return [component.versions for component in plan(**keys).manifest.components.values()]

    imports = "from . import (\n    near,  # here\n)\ndef later(): import os; import loose, numpy\n"
    texts = {"pack/main.py": imports + LEARNER, "pack/near.py": "from pack.far import K"}
    texts |= {"pack/far.py": "K = 1", "loose.py": "", "pack/unused.py": "", "pack/__init__.py": ""}
    for name, text in texts.items():
        write(name, text)
    seen = [versions()]
    write("pack/unused.py", "K = 2")
    write("pack/far.py", "K = 1")
    assert versions() == seen[0]
    for module in "pack.main", "pack.near", "pack.far", "loose":
        name = module.replace(".", "/") + ".py"
        write(name, texts[name] + "\nEDITED = 1")
        if module in sys.modules:
            with pytest.raises(InputError, match=f"Reload the module {module} "):
                versions()
            importlib.reload(sys.modules[module])
        assert versions() not in seen
        seen.append(versions())


@pytest.mark.slow
def test_a_lasting_worker_never_runs_the_code_from_before_an_edit(write, client, tmp_path):
    source = "from plugins import Constant\nclass A(Constant): ...\nclass B(Constant):\n"
    source += "    def fit(self, X, y):\n        self.n_rounds_ = {}\n"
    client.run(lambda: sys.path.append(str(tmp_path)))
    keys = {"trials": 8, "grid": {"d": 1, "s": 1, "m": 5}}
    write("pair.py", source.format(1))
    gp.run(keys | {"learners": "pair:A"}, tmp_path / "a", client=client)
    write("pair.py", source.format(22))
    importlib.reload(sys.modules["pair"])
    ds = gp.run(keys | {"learners": "pair:B"}, tmp_path / "b", client=client)
    assert (ds.n_rounds == 22).all()
