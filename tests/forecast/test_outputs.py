"""The forecast's queries, and whole runs."""

import json
import subprocess
import sys
from datetime import date
from decimal import Decimal

import numpy as np
import pytest

import churn_etl
from churn_etl.cli import etl
from churn_etl.forecast.fitting import fit_forecast
from churn_etl.months import first_day
from churn_etl.outputs import forecast
from tests.forecast.businesses import FIRST, growing, with_offer
from tests.history.runs import write_customers
from tests.ingest.files import write
from tests.reference.timelines import random_customers
from tests.support.columns import assert_declared_columns, assert_declared_keys
from tests.support.processes import ROOT
from tests.support.tables import read_rows

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]

MONTHS = 30
HEADER = ("account", "start", "end", "price", "months", "renews", "plan")
KEYS = {"subscriptions": 'renews = "renews"\nattributes = ["plan"]', "customers": 'name = "title"'}


def tenth(month):
    return first_day(FIRST + month).replace(day=10)


def subscriptions(business):
    """A row for each stretch at one term and price. No end after the last month is known."""
    for at, (terms, cents) in enumerate(zip(business.term, business.cents, strict=True)):
        terms, cents = terms[:MONTHS], cents[:MONTHS]
        starts = np.flatnonzero(np.diff(cents, prepend=0) | np.diff(terms, prepend=0)).tolist()
        taken = max(np.flatnonzero(np.diff(terms, prepend=0)).tolist(), default=0)
        for start, end in zip(starts, [*starts[1:], None], strict=False):
            if term := int(terms[start]):
                renews = tenth(MONTHS + (taken - MONTHS) % term)
                price = cents[start] * term / 100
                yield (
                    f"c{at}",
                    tenth(start),
                    end and tenth(end),
                    price,
                    term,
                    renews,
                    business.label[at],
                )


@pytest.fixture(scope="module")
def business():
    """The first two months are at half price."""
    return with_offer(growing(3, MONTHS, joining=15, switching=0.02, returning=0.02), 2, 0.5)


def test_a_run_gives_what_plain_counts_give(spark, business, tmp_path, capsys):
    top = 'as_of = "2017-06-30"\naccept = ["all"]\ndiscount_rate = 0'
    rows = [HEADER, *subscriptions(business)]
    config = write(tmp_path / "in", top, KEYS, subscriptions=rows)
    flags = ["--outputs=forecast", "--forecast-months=60", f"--output-prefix={tmp_path}/out/"]
    assert etl.main([f"--config={config}", *flags]) == 0
    expected, _ = fit_forecast(business.counts(MONTHS), 60, 0)

    months, values, outlook = (
        read_rows(tmp_path / f"out/{name}.parquet")
        for name in ("mrr_forecast", "lifetime_value", "customer_outlook")
    )
    assert len(values) == 3
    for found, records in ((months, expected.months), (values, expected.lifetime_values)):
        for row, record in zip(found, records, strict=True):
            assert row == {
                name: pytest.approx(value, rel=type(value)("1e-5"))
                if isinstance(value, float | Decimal)
                else value
                for name, value in record._asdict().items()
            }
    assert list(outlook[0]) == [
        *(
            "customerID",
            "name",
            "owner",
            "mrr",
            "renews_on",
            "known_end",
            "expected_months",
            "value",
        )
    ]
    assert (len(outlook), sum(row["mrr"] for row in outlook)) == (expected.customers, expected.mrr)
    assert sum(row["expected_months"] for row in outlook) == pytest.approx(
        sum(row["customers_kept"] for row in months)
    )
    for row in outlook:
        assert float(row["value"]) == pytest.approx(
            float(row["mrr"]) * row["expected_months"], abs=0.01
        )
    card = json.loads((tmp_path / "out/forecast_card.json").read_text())
    assert_declared_keys(card, "forecast_card")
    for name in ("mrr_forecast", "lifetime_value", "customer_outlook"):
        assert_declared_columns(tmp_path / "out", name)
    assert card["error"] == pytest.approx(expected.track_record.error, rel=1e-4)
    assert card["mrr_error"] == pytest.approx(expected.track_record.mrr_error, rel=1e-4)
    assert card["mrr_baseline_error"] == pytest.approx(expected.track_record.mrr_baseline_error)
    last = card["backtests"][-1]
    assert last["mrr_outcome"] == business.cents[:, -1].sum() / 100
    assert last["mrr_lower"] < last["mrr_forecast"] < last["mrr_upper"]
    assert (card["backtests"][-1]["origin"], card["backtests"][-1]["outcome"]) == (
        "2016-06-30",
        business.leavers(18),
    )
    said = capsys.readouterr()
    assert expected.track_record.sentence in said.out + said.err
    assert "). Untried beyond 12 months ahead." in said.out + said.err


def test_what_is_known_in_mid_month(spark, business, tmp_path):
    """As of 20 July 2017, with three days of grace."""
    own = {
        "left": ("2016-03-05", "2017-07-05", 10, 1),
        "joined": ("2017-07-04", None, 10, 1),
        "in grace": ("2016-07-19", "2017-07-19", 120, 12),
        "leaving": ("2016-03-05", "2017-10-05", 10, 1),
        "renewed": ("2016-07-05", None, 120_000, 12),
        "due": ("2016-07-25", None, 240_000, 12),
    }
    rows = [HEADER, *subscriptions(business), *((n, *row, None, "dear") for n, row in own.items())]
    names = [("account", "title", "rep"), ("due", "Due & Co", None)]
    names += [(f"c{at}", None, "Ann") for at in range(len(business.term))]
    keys = KEYS | {"customers": 'name = "title"\nowner = "rep"'}
    config = write(tmp_path, "grace_days = 3", keys, subscriptions=rows, customers=names)
    data = churn_etl.load(spark, config=config, as_of="2017-07-20", accept="all")
    outlook = {row.customerID: row for row in data.customer_outlook().collect()}
    summary = forecast.forecast_of(data._context)
    data.release()

    assert {row.attribute for row in summary.lifetime_values} == {None, "plan"}
    assert "left" not in outlook
    assert len(outlook) == summary.customers == (business.term[:, -1] > 0).sum() + 5
    assert (outlook["in grace"].expected_months, outlook["leaving"].expected_months) == (0, 3)
    assert outlook["leaving"].known_end == date(2017, 10, 8)
    assert outlook["leaving"].value == round(
        Decimal(sum(10 / 1.1 ** (n / 12) for n in (1, 2, 3))), 2
    )
    assert 12 < outlook["due"].expected_months < outlook["renewed"].expected_months - 1
    assert 1 < outlook["joined"].expected_months < 60
    assert summary.months[0].customers_kept_upper <= summary.customers - 2
    renewing = [outlook[name].renews_on for name in ("due", "renewed", "joined")]
    assert renewing == [date(2017, 7, 25), date(2018, 7, 5), None]


def test_signed_and_scheduled_rows_are_forecast(spark, business, tmp_path):
    """As of 20 July 2017. Amounts are so large that the other customers hardly count."""
    million = 1_000_000
    own = [
        ("signed up", "2017-09-01", None, 12 * 8 * million, 12, None),
        ("upgraded", "2017-05-10", "2017-07-10", 120, 12, None),
        ("upgraded", "2017-07-10", None, 12 * million, 12, "2018-05-10"),
        ("ramp", "2016-10-15", "2017-10-15", 12 * 2 * million, 12, "2019-10-15"),
        ("ramp", "2017-10-15", "2018-10-15", 12 * 4 * million, 12, "2019-10-15"),
        ("ramp", "2018-10-15", "2019-10-15", 12 * 4 * million, 12, "2019-10-15"),
        ("shrinking", "2016-11-20", "2017-11-20", 12 * 5 * million, 12, None),
        ("shrinking", "2017-11-20", None, 12 * million, 12, None),
        ("leaving", "2017-01-05", "2017-12-05", 3 * million, 1, None),
    ]
    rows = [HEADER, *subscriptions(business), *((*row, "dear") for row in own)]
    config = write(tmp_path, "", KEYS, subscriptions=rows)
    data = churn_etl.load(spark, config=config, as_of="2017-07-20", accept="all")
    ahead = sorted(data.mrr_forecast(forecast_months=6).collect())
    committed = [float(row.mrr_closing) for row in sorted(data.committed_mrr().collect())[:6]]
    counts, _ = data._context.once(forecast._count)
    data.release()

    assert [round(mrr / million) for mrr in committed] == [11, 11, 19, 21, 17, 14]
    # The small rest is the upgrades that are expected of them.
    assert [float(row.mrr_closing) for row in ahead] == pytest.approx(committed, rel=0.03)
    assert [round(row.mrr_added / million) for row in ahead] == [0, 0, 8, 8, 8, 8]
    bound = {
        first_day(kind.bound_until)
        for kind in counts.standings
        if kind.cents > 100 * million and kind.bound_until
    }
    assert bound == {date(2018, 10, 1), date(2017, 11, 1)}


@pytest.mark.filterwarnings("ignore")
def test_the_five_tables_have_the_retention_tables_customers(spark, tmp_path):
    tables = write_customers(tmp_path, random_customers(150, seed=1))
    data = churn_etl.load(spark, tables, as_of="2025-06-17", accept="all")
    months = sorted(data.monthly_retention().collect())
    ahead = data.mrr_forecast(forecast_months=3).collect()
    counts, _ = data._context.once(forecast._count)
    data.release()

    assert [row.month for row in ahead] == [date(2025, month, 1) for month in (6, 7, 8)]
    assert sum(kind.customers for kind in counts.standings) == months[-1].active_end
    leavers = [
        sum(move.customers for move in counts.moves if move.month == month and not move.next_term)
        for month in counts.months
    ]
    assert leavers == [row.churned for row in months]


def test_charges_alone_are_refused(spark, tmp_path, capsys):
    config = write(tmp_path, "silence_days = 40", charges="account,day,amount\na,2025-01-01,5")
    flags = [f"--config={config}", "--outputs=forecast", f"--output-prefix={tmp_path}/out/"]
    assert etl.main(flags) == 2
    assert "The forecast needs [subscriptions]" in capsys.readouterr().err
    with (
        churn_etl.load(spark, config=config, as_of="2025-01-31") as data,
        pytest.raises(churn_etl.ChurnError, match=r"The forecast needs \[subscriptions]"),
    ):
        data.page(forecast=True)


def test_without_scipy_the_package_imports_and_says_what_to_install():
    program = (
        "import sys; sys.modules.update(scipy=None)\n"
        "import churn_etl.pipeline; churn_etl.forecast.require_library()"
    )
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True)
    assert "The forecast needs scipy" in done.stderr
