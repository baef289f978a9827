"""What happens in each month of a built-in customer's spell."""

from datetime import date
from itertools import accumulate

from pyspark.sql import DataFrame

from churn_etl.schema import CHARGE, CREATION, TERMINATION
from churn_etl.sql import array, extend, pick, repeat
from data_gen.dates import DAY, LAST_BILLING_DAY, Calendar
from data_gen.draws import between, uniform
from data_gen.money import Money
from data_gen.population import HISTORY_MONTHS
from data_gen.spells import price_cents
from data_gen.tables import billing_table

_JOIN, _LEAVE, _BILL, _ONE_OFF, _REFUND = range(5)

_ONE_OFF_RATE, _ONE_OFF_CENTS = 0.02, (199, 1499)
_REFUND_RATE, _REFUND_CENTS = 0.008, (200, 1500)
_CHANGE_OF_PLAN_RATE = 0.002


def billing_events(spells: DataFrame, as_of: date, money: Money) -> DataFrame:
    """Every event of the spells up to the as-of date."""
    months = repeat(spells, "least(length, start - latest_month) + 1", "months_in")
    back = "start - months_in"
    months = extend(months, {"luck": uniform("month", back)})
    events = extend(months, {"event": f"explode({_events_of_month()})"})
    cents = (
        f"CASE event WHEN {_BILL} THEN {price_cents('months_in')}"
        f" WHEN {_ONE_OFF} THEN {between('one-off', *_ONE_OFF_CENTS, back)}"
        f" WHEN {_REFUND} THEN -{between('refund', *_REFUND_CENTS, back)} ELSE 0 END"
    )
    later_day = between("day", DAY, LAST_BILLING_DAY, back)
    day = f"IF(event IN ({_ONE_OFF}, {_REFUND}), {later_day}, {DAY})"
    return billing_table(
        events.where(f"{back} > 0 OR {day} <= {as_of.day}"),
        Calendar(as_of, HISTORY_MONTHS),
        kind=pick((CREATION, TERMINATION, CHARGE, CHARGE, CHARGE), "event"),
        value=money.from_cents(cents),
        months_back=back,
        day=day,
    )


def _events_of_month() -> str:
    """Picks among constant arrays, so that a row allocates nothing."""
    # One draw serves all the month's chances: each takes its own slice of it.
    one_off, refund, change = accumulate((_ONE_OFF_RATE, _REFUND_RATE, _CHANGE_OF_PLAN_RATE))
    return f"""CASE
        WHEN length = 0 THEN {array([_JOIN, _LEAVE])}
        WHEN months_in = 0 THEN {array([_JOIN, _BILL])}
        WHEN months_in = length THEN {array([_LEAVE])}
        WHEN months_in = last_straw OR luck > 1 - miss_rate THEN NULL
        WHEN luck <= {one_off}D THEN {array([_BILL, _ONE_OFF])}
        WHEN luck <= {refund}D THEN {array([_BILL, _REFUND])}
        WHEN luck <= {change}D THEN {array([_LEAVE, _JOIN, _BILL])}
        ELSE {array([_BILL])}
    END"""
