"""The rules for the rows of a business's own tables, and the columns that those rules need.

The rows have our column names (see `tables.py`), and a cell that could not be read is null.
`amount` is in hundredths of the row's own currency. `cents` is that amount in the business's
currency and, for a subscription, for one month. A **term** is the billing period. `ending` is our
name for the role `end`, and `original(name)` is the column that keeps a cell's text. `rate_top` /
`rate_bottom` is the row's exchange rate.
"""

from dataclasses import replace

from pyspark.sql import DataFrame

from churn_etl.checks import rules
from churn_etl.checks.rejects import CheckedTable
from churn_etl.checks.rules import Rule
from churn_etl.config.model import CUSTOMERS, RECONCILE, Business
from churn_etl.engine.windows import with_repeats
from churn_etl.ingest import money
from churn_etl.ingest.invoice_lines import with_months
from churn_etl.ingest.reconcile import with_amount_and_month
from churn_etl.ingest.subscription_lines import replaced_within, start_time
from churn_etl.ingest.tables import OwnTable
from churn_etl.limits import MAX_AMOUNT
from churn_etl.schema import ID
from churn_etl.sources.types.conform import original
from churn_etl.sources.types.currencies import CURRENCY_CODE
from churn_etl.sources.types.labels import (
    MEANS_NO,
    MEANS_YES,
    NO_WORDS,
    NULL_WORDS,
    UNREADABLE,
    YES_WORDS,
    code,
    is_blank,
)
from churn_etl.sql import array, extend, literal

# SQL for a row that charges something in a currency for which churn.toml has no rate.
LACKS_RATE = "rate_top IS NULL AND amount != 0"
_ANSWERS = dict.fromkeys(YES_WORDS, MEANS_YES) | dict.fromkeys((*NO_WORDS, *NULL_WORDS), MEANS_NO)
# Amounts in these currencies are rounded to the unit, not to the hundredth.
_WHOLE_CURRENCIES = ("CLP", "ISK", "JPY", "KRW", "VND")
# SQL for a free row without a product, after paid rows that all name one.
_ENDS_NOTHING = f"""product IS NULL AND cents = 0
    AND start > min(IF(cents > 0, start, NULL)) OVER (PARTITION BY {ID})
    AND count(IF(cents > 0 AND product IS NULL, 1, NULL)) OVER (PARTITION BY {ID}) = 0"""


def check_own(business: Business, own: OwnTable, rows: DataFrame) -> CheckedTable:
    """Returns a table's rows with the rules that apply to them. It runs no query.

    `own` describes one section of churn.toml, and the roles that it names decide which rules apply.
    If the rows have an amount, they gain `cents` and `term_months`. All gain `is_repeat`, which
    marks all but one of the rows with the same `row_id` or, in [customers], the same customer.
    """
    columns = own.table.columns
    found = rules.key_rules()
    if own.table.name == RECONCILE:
        rows = with_amount_and_month(rows)
    for name in columns.keys() & {"start", "date", "month"}:
        found += [rules.has_date(name), rules.date_in_range(name)]
    if "ending" in columns:
        found += [
            _if_filled(rules.has_date("ending")),
            Rule("ending", "end is before start", "ending < start", "Correct one of the two."),
        ]
    found += [
        _if_filled(rules.has_date(n))
        for n in ("notice", "trial_end", "renews", "ended")
        if n in columns
    ]
    if own.declared.covers_period:
        remedy = "Leave out the lines that pay for no period, with where."
        found.append(Rule("ending", "end is missing", "ending IS NULL AND amount != 0", remedy))
    if "proration" in columns:
        answer = code("proration", {}, otherwise=str(UNREADABLE), also=_ANSWERS)
        is_prorated = f"coalesce(proration_code = {MEANS_YES}, false)"
        rows = extend(extend(rows, {"proration_code": answer}), {"is_prorated": is_prorated})
        found.append(rules.is_yes_or_no("proration", "proration_code"))
    if "months" in columns:
        rows = extend(rows, {"term_months": money.term_months()})
    # Repeats are marked first, because a prorated line is priced by the customer's other lines.
    key = ID if own.table.name == CUSTOMERS else "row_id"
    rows = (
        _with_repeats(rows, key, [*columns])
        if key in columns
        else extend(rows, {"is_repeat": "false"})
    )
    if "amount" in columns:
        rows = _with_cents(business, own, rows)
        found += _amount_rules(own)
    if "parent" in columns:
        unreadable = Rule("parent", "parent is no id", "parent IS NULL", "Write it as the ids are.")
        found += [_if_filled(unreadable), rules.not_too_long("parent")]
    if "product" in columns:
        found.append(rules.not_too_long("product"))
    if "quantity" in columns:
        reason, remedy = "quantity is negative, but the amount is positive", "Correct one of them."
        found += [
            _if_filled(rules.has_number("quantity")),
            Rule("quantity", reason, "quantity < 0 AND amount > 0", remedy),
        ]
    found += [_if_filled(rules.has_number(column)) for column in own.measures.values()]
    types = dict(rows.dtypes)
    found += [rules.not_too_long(c) for c in own.attributes.values() if types[c] == "string"]

    if key in columns:
        reason = f"{key} has conflicting rows" if key != ID else "the customer has conflicting rows"
        found += [rules.has_key(key), Rule(key, reason, "conflicts", "Keep one row for each.")]
    if own.declared.overlapping == "replace":
        # A row that covers no day replaces nothing, so it ties with nothing.
        may_cover_no_day = "ending" in columns and not own.declared.end_inclusive
        covers_no_day = (
            "coalesce(ending <= start, false)" if may_cover_no_day else "(start IS NULL)"
        )
        same_start = (
            f"OVER (PARTITION BY {replaced_within(rows)}, {start_time(rows)}, {covers_no_day})"
        )
        rows = extend(rows, {"is_tied": f"min(cents) {same_start} != max(cents) {same_start}"})
        reason = "start is also that of a row with another amount, so neither replaces the other"
        remedy = "Make start the time of each change, or sum such rows in sql."
        found.append(
            Rule("start", reason, f"is_tied AND cents >= 0 AND NOT {covers_no_day}", remedy)
        )
        if "product" in columns:
            rows = extend(rows, {"ends_nothing": _ENDS_NOTHING})
            reason = "product is missing on a free row, which therefore ends none of the paid ones"
            remedy = "Give a cancellation one row for each product that it ends."
            found.append(Rule("product", reason, "ends_nothing", remedy))
    return CheckedTable(own.table, rows, [_in_users_words(rule, own) for rule in found])


def _if_filled(rule: Rule) -> Rule:
    """Returns the rule for a column that may be blank. It applies only to filled cells."""
    filled = rule.only_where(f"NOT {is_blank(original(rule.column))}")
    return replace(filled, reason=rule.reason.replace("missing or ", ""))


def _in_users_words(rule: Rule, own: OwnTable) -> Rule:
    """Returns the rule with churn.toml's name for its column in the reason: "end" for "ending"."""
    name = own.table.shown_as.get(rule.column, rule.column)
    return replace(rule, reason=rule.reason.replace(rule.column, name, 1))


def _with_cents(business: Business, own: OwnTable, rows: DataFrame) -> DataFrame:
    """Adds `term_months`, `paid_months`, `cents` and, if lines can be prorated, `rounding_cents`.

    With the role `months`, the rows must already have `term_months`.

    `paid_months` is the months that `amount` pays for. That is the term, or less for a prorated
    line, which pays for only part of one. Such a line's amount was rounded, so the monthly price
    that is worked out from it may be off by up to `rounding_cents`.
    """
    columns = own.table.columns
    has_rate = "currency" in columns
    rows = extend(rows, money.rate_columns(business) if has_rate else {})
    if own.declared.covers_period:
        rows = with_months(rows, end_inclusive=own.declared.end_inclusive)
    else:
        rows = rows if "months" in columns else extend(rows, {"term_months": "1D"})
        rows = extend(rows, {"paid_months": "term_months"})
    is_as_given = not (has_rate or "months" in columns or own.declared.covers_period)
    cents = "amount" if is_as_given else money.cents_for("paid_months", has_rate=has_rate)
    rows = extend(rows, {"cents": f"IF(amount = 0, 0L, {cents})"})
    if "proration" not in columns:
        return rows
    currency = CURRENCY_CODE if has_rate else literal(business.currency or "")
    # The line's price, its discount and its tax may each be off by half a unit.
    off_by = f"IF(array_contains({array(_WHOLE_CURRENCIES)}, {currency}), 150D, 1.5D)"
    error = f"{off_by} * {'rate_top / rate_bottom' if has_rate else '1'} / paid_months"
    # Two more cents allow for our own rounding.
    rounding = f"IF(is_prorated, coalesce(CAST({error} AS BIGINT), 0) + 2, 0L)"
    return extend(rows, {"rounding_cents": rounding})


def _amount_rules(own: OwnTable) -> list[Rule]:
    """Returns the rules for an amount, and for the term and the currency that go with it."""
    too_large = rules.amount_in_range("amount")
    found = [
        rules.has_number("amount"),
        replace(too_large, broken=f"{too_large.broken} OR abs(cents) >= {MAX_AMOUNT * 100}"),
    ]
    # What is free needs no term and no currency.
    if "months" in own.table.columns:
        remedy = f"Write a positive number, or one of {', '.join(money.TERM_WORDS)}."
        broken = "term_months IS NULL AND amount != 0"
        found.append(Rule("months", "months is missing or unreadable", broken, remedy))
    if "currency" in own.table.columns:
        broken = f"{LACKS_RATE} AND {is_blank('currency')}"
        found.append(Rule("currency", "currency is missing", broken, "Fill it in."))
        if own.table.name == RECONCILE:
            found.append(Rule("currency", "currency has no rate", LACKS_RATE, "Add it to rates."))
    return found


def _with_repeats(rows: DataFrame, key: str, columns: list[str]) -> DataFrame:
    """Adds `is_repeat` and `conflicts`.

    Of the rows with one key, all but the first are repeats. If they differ in any of `columns`, all
    of them conflict. Two spellings of one term or currency do not count as a difference.
    """
    meanings = {"months": "term_months", "currency": CURRENCY_CODE}
    values = [meanings.get(column, column) for column in columns]
    # A hash skips nulls, so each value's place is marked.
    fingerprint = f"xxhash64({', '.join(f'{value} IS NULL, {value}' for value in values)})"
    return with_repeats(extend(rows, {"fingerprint": fingerprint}), key, "fingerprint")
