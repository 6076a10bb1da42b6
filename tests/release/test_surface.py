"""Everything public that the release offered is still there. Additions are allowed."""

import pytest

import geopac_dist as gp
from tests.release import stored, surface


@pytest.mark.parametrize("part", surface.PARTS)
def test_nothing_public_is_gone(part, tmp_path):
    current = surface.PARTS[part](tmp_path)
    assert surface.losses(stored.recorded("surface")[part], current, part) == []


@pytest.mark.slow
def test_nothing_of_the_service_is_gone(service):
    current = surface.service(service)
    assert surface.losses(stored.recorded("surface")["service"], current, "service") == []


def test_a_removed_name_is_reported(monkeypatch, tmp_path):
    before = surface.python_names(tmp_path)
    monkeypatch.setattr(gp, "__all__", [name for name in gp.__all__ if name != "replay"])
    after = surface.python_names(tmp_path)
    assert surface.losses(before, after) == ["surface > geopac_dist > replay is gone"]
    assert surface.losses(after, before) == []


@pytest.mark.parametrize(
    ("changed", "breaks_calls"),
    [
        pytest.param(lambda a, b=1, *, c=2, d=3: None, False, id="the same"),
        pytest.param(lambda a, b=1, e=0, *, c=2, f=0, d=3: None, False, id="optional ones added"),
        pytest.param(lambda a, b=1, *, c=2: None, True, id="removed"),
        pytest.param(lambda a, e=1, *, c=2, d=3: None, True, id="renamed"),
        pytest.param(lambda a, b=0, *, c=2, d=3: None, True, id="another default"),
        pytest.param(lambda a, *, b=1, c=2, d=3: None, True, id="another kind"),
        pytest.param(lambda a, e=0, b=1, *, c=2, d=3: None, True, id="another position"),
        pytest.param(lambda a, b=1, *, d=3, c=2: None, True, id="another order"),
        pytest.param(lambda a, b=1, *, c=2, d=3, e: None, True, id="a required one added"),
    ],
)
def test_a_changed_signature_is_reported(changed, breaks_calls):
    before = surface.signature(lambda a, b=1, *, c=2, d=3: None)
    assert bool(surface.losses(before, surface.signature(changed))) == breaks_calls
