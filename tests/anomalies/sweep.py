"""Counts false alarms and misses: python -m tests.anomalies.sweep SEEDS [ENGINE]

Without an engine, the rules on counts by day run in plain Python, on one table at a time. With one,
whole businesses are run night after night into one prefix, and so meet every rule.

It prints each false alarm and each miss on a line of its own, so that two versions can be compared
with diff, and then the totals.
"""

import contextlib
import io
import random
import re
import sys
import tempfile
import warnings
from collections import Counter
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import NamedTuple

from churn_etl.anomalies.delivery_summary import Kind
from churn_etl.anomalies.periods import months_later
from churn_etl.cli import etl
from churn_etl.engine.session import open_session
from tests.anomalies.businesses import SOUND, SOUND_ACTIVITY, Business, day
from tests.anomalies.firms import ALWAYS_WRONG, FIRMS, NEWLY_WRONG

NIGHTS = ("2025-12-31", "2026-01-04", "2026-01-06", "2026-01-11")


class Trial(NamedTuple):
    # The line of the totals that counts it.
    group: str
    name: str
    is_sound: bool
    checks: list


def _text(number):
    return date.fromordinal(number).isoformat()


def _spoiled(export, dice):
    """Each kind of wrong delivery, on dates drawn from the last year."""
    start = export.as_of - dice.randrange(70, 360)
    first = date.fromordinal(start).replace(day=1).toordinal()
    week, fortnight = ((_text(start), _text(start + days - 1)) for days in (7, 14))
    month = _text(first), _text(months_later(first, 1) - 1)

    def last(days):
        return _text(export.as_of - days + 1), _text(export.as_of)

    yield "a week lost", export.without(*week)
    yield "a fortnight lost", export.without(*fortnight)
    yield "a month lost", export.without(*month)
    yield "half of a month's rows lost", export.without(*month, share=0.55)
    yield "the last 5 to 7 days lost", export.without(*last(dice.randint(5, 7)))
    yield "the last 8 to 14 days lost", export.without(*last(dice.randint(8, 14)))
    yield "the last 45 days lost", export.without(*last(45))
    yield "a month sent twice", export.repeated(*month)
    yield "everything sent twice", export.repeated()
    if export.kind is not Kind.EVENTS:
        yield "a month in cents", export.scaled(*month, 100)
        yield "the last 45 days in cents", export.scaled(*last(45), 100)
        yield "a month divided by 100", export.scaled(*month, 0.01)
        yield "a month in another currency", export.scaled(*month, dice.choice((150, 1 / 150)))
        yield "a month negative", export.scaled(*month, -1)


def _tables(seed):
    """(name, export, whether to spoil it too). A small table cannot show most faults."""
    dice = random.Random(seed)
    for name, business in SOUND.items():
        if business.as_of == Business.as_of:
            business = replace(business, as_of=_text(day(business.as_of) + dice.randrange(40)))
        for size in (30, 150, 900):
            export = replace(business, customers=size).simulate(7 * seed + size)
            # From payments alone, nobody could tell a mass exit from an export that broke off.
            if seed % 2 == 0 and not business.mass_exit:
                export = replace(export, by_silence=True, as_of=max(row[1] for row in export.rows))
            yield f"{name}, {size}", export, size == 900
    for name, rate in SOUND_ACTIVITY.items():
        for size in (40, 300):
            as_of = _text(day("2025-12-31") + dice.randrange(130))
            export = Business(size, "2024-01-01", as_of).simulate(seed)
            yield f"log: {name}, {size}", export.activity(rate, seed, 1 + seed % 3), size == 300


def in_python(seed):
    def findings(export):
        found = export.suspects(as_of_is_default=False)
        return {(finding.check, finding.period) for finding in found}

    for name, export, is_large in _tables(seed):
        name, false_alarms = f"{name}, seed {seed}", findings(export)
        yield Trial("sound", name, True, sorted(check for check, _ in false_alarms))
        for fault, wrong in _spoiled(export, random.Random(name)) if is_large else ():
            # A fault on days without rows is none, and a false alarm catches nothing.
            if wrong.rows and wrong.rows != export.rows:
                checks = [check for check, _ in findings(wrong) - false_alarms]
                yield Trial(fault, name, False, checks)


def flags_offered(command, tables, folder, *flags, prefix="results"):
    """Returns the values of --accept that the command offers."""
    places = f"--config={tables.write(folder / 'in')}", f"--output-prefix={folder / prefix}"
    printed = io.StringIO()
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        status = command([*places, f"--as-of={_text(tables.night)}", "--outputs=retention", *flags])
    offered = re.findall(r"--accept ([\w:-]+)", printed.getvalue())
    if status and not offered:
        raise RuntimeError(printed.getvalue())
    return offered if status else []


def on_engine(seed):
    for kind, firm in FIRMS.items():
        name, firm = f"{kind}, seed {seed}", replace(firm, seed=seed)
        with tempfile.TemporaryDirectory() as temporary:
            folder, false_alarms = Path(temporary), set()
            for night in NIGHTS:
                tables = firm.export(night)
                offered = flags_offered(etl.main, tables, folder)
                false_alarms |= {value.split(":")[0] for value in offered} - {"restated"}
                group = "sound, first night" if night == NIGHTS[0] else "sound, later nights"
                yield Trial(group, f"{name}, {night}", True, offered)
                if offered and flags_offered(
                    etl.main, tables, folder, *(f"--accept={o}" for o in offered)
                ):
                    raise RuntimeError(f"{name} is stopped despite {offered}")
            tables = firm.export("2026-01-12")
            for faults, prefix in ((ALWAYS_WRONG, "empty"), (NEWLY_WRONG, "results")):
                for fault, spoil in faults.items():
                    offered = flags_offered(etl.check, spoil(tables), folder, prefix=prefix)
                    checks = {value.split(":")[0] for value in offered} - false_alarms
                    yield Trial(fault, name, False, sorted(checks))


def report(trials):
    tried, wrong = Counter(), Counter()
    for group, name, is_sound, checks in trials:
        key = ("false alarms" if is_sound else "misses", group)
        tried[key] += 1
        if bool(checks) == is_sound:
            wrong[key] += 1
            print(f"{key[0]}: {group}: {name} {' '.join(checks)}".rstrip(), flush=True)
    print()
    for key, count in tried.items():
        print(f"{wrong[key]:5,} of {count:5,}  {key[0]}: {key[1]}")


if __name__ == "__main__":
    seeds = range(1, int(sys.argv[1]) + 1)
    if sys.argv[2:]:
        warnings.simplefilter("ignore")
        with open_session("sweep", "OFF", sys.argv[2]):
            report(trial for seed in seeds for trial in on_engine(seed))
    else:
        report(trial for seed in seeds for trial in in_python(seed))
