"""Both forms of each window, against the same worked out in Python."""

import random
from collections import Counter, defaultdict
from itertools import accumulate, groupby
from typing import NamedTuple

import pytest

from churn_etl.engine.choosing import engine_of
from churn_etl.engine.frames import frame_of
from churn_etl.engine.windows import (
    first_rows,
    with_group_totals,
    with_neighbours,
    with_repeats,
    with_running_totals,
)

KEYS = ["customer", "part"]


class Entry(NamedTuple):
    customer: str
    part: int
    step: int
    value: int | None


# More customers than buckets, so that groups meet within one.
DICE = random.Random(1)
ENTRIES = [
    Entry(f"C{customer:03}", part, step, DICE.choice([None, 1, 2, 3]))
    for customer in range(600)
    for part in range(DICE.randint(1, 2))
    for step in range(DICE.randint(1, 3))
]
GROUPS = [[*group] for _, group in groupby(ENTRIES, key=lambda entry: entry[:2])]


@pytest.fixture(params=[False, True], ids=["by group", "by bucket"])
def rows(spark, request, monkeypatch):
    frame = frame_of(spark, Entry, random.Random(2).sample(ENTRIES, len(ENTRIES)))
    monkeypatch.setattr(engine_of(frame.sparkSession), "wants_few_windows", request.param)
    return frame


@pytest.mark.parametrize("copies", [1, 12])
def test_neighbours_end_with_their_group(rows, copies):
    before = {f"a{at}": "value" for at in range(copies)}
    found = with_neighbours(rows, KEYS, "step", before=before, after={"b": "value"})
    expected = {
        (*entry, *[values[at]] * copies, values[at + 2])
        for group in GROUPS
        for values in [[None, *(entry.value for entry in group), None]]
        for at, entry in enumerate(group)
    }
    assert set(map(tuple, found.collect())) == expected


def test_running_totals_start_again_with_each_group(rows):
    signed = rows.selectExpr("*", "CAST(coalesce(value, -5) AS BIGINT) AS move")
    found = with_running_totals(signed, KEYS, "step", {"total": "move"}).drop("move")
    assert set(map(tuple, found.collect())) == {
        (*entry, total)
        for group in GROUPS
        for entry, total in zip(group, accumulate(e.value or -5 for e in group), strict=True)
    }


def test_running_totals_of_groups_that_span_many_batches(spark):
    # 300 groups in 256 buckets, from one row long to several of Sail's batches.
    columns = "IF(id < 300, id, id % 3) AS key", "id", "2L AS move"
    rows = spark.range(90_000).selectExpr(*columns)
    found = with_running_totals(rows, ["key"], "id", {"total": "move"})
    assert found.where("total = IF(id < 300, 2, 2 * ((id - 300) DIV 3 + 2))").count() == 90_000


def test_each_group_has_one_first_row(rows):
    found = first_rows(rows, KEYS, "step DESC").collect()
    assert sorted(map(tuple, found)) == [group[-1] for group in GROUPS]


@pytest.mark.parametrize("key", ["customer", "value"])
def test_repeats_and_conflicts(rows, key):
    found = with_repeats(rows, key, "step").collect()
    steps = defaultdict(list)
    for entry in ENTRIES:
        steps[getattr(entry, key)].append(entry.step)
    assert Counter((row[key], row.step, row.is_repeat, row.conflicts) for row in found) == Counter(
        (name, step, at > 0, len(set(own)) > 1)
        for name, own in steps.items()
        for at, step in enumerate(sorted(own))
    )


def test_each_row_gets_its_groups_totals(rows):
    found = with_group_totals(rows, KEYS, {"n": "count(value)", "last": "max(step)"}).collect()
    assert Counter(map(tuple, found)) == Counter(
        (*entry, sum(other.value is not None for other in group), group[-1].step)
        for group in GROUPS
        for entry in group
    )
