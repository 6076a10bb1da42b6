"""What the progress displays write on a terminal and in a log."""

import pytest

from geopac_dist._progress import show_progress, waiting


@pytest.fixture
def terminal(monkeypatch):
    """Has rich take stderr for a terminal."""
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")


def test_a_terminal_gets_a_bar_of_trials(terminal, capsys):
    with show_progress("[b]", in_logs=False) as report:
        report(3, 8, 2)
    shown = capsys.readouterr().err
    assert all(text in shown for text in ("[b]: 2 at a time", "3/8", "\x1b["))


def test_a_terminal_gets_a_count_of_rounds(terminal, capsys):
    with waiting("Fitting", "slowly") as count_round:
        count_round()
    shown = capsys.readouterr().err
    assert all(text in shown for text in ("Fitting (slowly)", "Fitting, 1 round done", "\x1b["))


@pytest.mark.parametrize("in_logs", [True, False])
def test_a_log_gets_a_few_lines_if_it_asks(in_logs, capsys):
    with show_progress("tiny", in_logs=in_logs, bar=False) as report:
        for done in range(101):
            report(done, 100, 2)
    counts = [line.split()[1] for line in capsys.readouterr().err.splitlines()]
    assert counts[:2] + counts[-1:] == (["0/100", "1/100", "100/100"] if in_logs else [])
    assert len(counts) < 10
