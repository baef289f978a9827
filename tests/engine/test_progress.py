import re
import sys
import threading
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from churn_etl.cli import progress_bar
from churn_etl.engine.progress import ERASE_LINE, Progress


def session(cancel=None):
    return SimpleNamespace(engine=SimpleNamespace(labelled=lambda *_: nullcontext(), cancel=cancel))


def two_steps(progress):
    progress.plan(["reading", "wide"])
    with progress.stage("reading"):
        pass
    return progress.side_by_side({"wide": lambda: progress_bar.bar_line(progress, 80)})[0]


def test_a_log_has_one_line_as_each_step_ends(capsys):
    with progress_bar.shown_progress(session()) as progress:
        two_steps(progress)
    lines = re.sub(r" *[\d.]+ s", "T", capsys.readouterr().err).splitlines()
    assert lines == ["[T] reading: done inT (1 of 2)", "[T] wide: done inT (2 of 2)"]


def test_quiet_progress_only_keeps_the_times(capsys):
    progress = Progress(session(), quiet=True)
    two_steps(progress)
    assert list(progress.seconds) == ["reading", "wide"]
    assert capsys.readouterr() == ("", "")


def test_a_terminal_has_one_bar_that_is_gone_at_the_end(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with progress_bar.shown_progress(session()) as progress:
        line = two_steps(progress)
    assert re.fullmatch(r"\[#{10}\.{10}\] 1/2  \d+ s  wide", line)
    assert len(progress_bar.bar_line(progress, 10)) == 9
    printed = capsys.readouterr().err
    assert "\n" not in printed
    assert printed.endswith(ERASE_LINE)


def test_a_failed_step_cancels_the_others_and_is_not_called_done(capsys):
    started, cancelled = threading.Event(), threading.Event()

    def waiting():
        started.set()
        cancelled.wait()
        raise InterruptedError

    def failing():
        started.wait()
        raise KeyError

    with pytest.raises(KeyError):
        Progress(session(lambda _: cancelled.set())).side_by_side({"a": waiting, "b": failing})
    assert capsys.readouterr().err == ""


def test_a_cancelled_step_does_not_hide_the_failure_inside_another():
    started, cancelled, outer_knows = (threading.Event() for _ in range(3))

    def cancel(_):
        is_outer = threading.current_thread() is caller
        (outer_knows if is_outer else cancelled).set()

    def sibling():
        cancelled.wait()
        raise InterruptedError

    def slow():
        started.set()
        outer_knows.wait()

    def failing():
        started.wait()
        raise KeyError

    caller, progress = threading.current_thread(), Progress(session(cancel), quiet=True)
    inner = {"slow": slow, "failing": failing}
    with pytest.raises(KeyError):
        progress.side_by_side({"sibling": sibling, "nest": lambda: progress.side_by_side(inner)})
