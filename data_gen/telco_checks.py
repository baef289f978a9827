"""The Telco file's columns, the rules for its rows, and the customers who pass them.

Every number has been read in hundredths by now, so a `tenure` of 12 months is 1200. Each `Rule`
holds SQL that is true for a bad row.

A row is rejected for an unreadable or negative value, a tenure that is not a whole number up to
600, or charges at tenure 0. So are rows that share an id and differ. Identical rows count once.

A blank is allowed only in `gender`, `Partner`, `Dependents`, the options of a service that the
customer lacks, and `TotalCharges` at tenure 0. An option that is Yes without its service gets a
warning, and is ignored. `Churn` may also be Churned, Stayed or Joined.
"""

from dataclasses import dataclass, replace
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from churn_etl.checks import rules
from churn_etl.checks.rules import Rule
from churn_etl.lab import labels
from churn_etl.lab.schema import (
    INTERNET_ADD_ONS,
    KNOWN_LABELS,
    WIDE_BOOLEANS,
    WIDE_COLUMNS,
    WIDE_NUMBERS,
    YES_NO_FEATURES,
)
from churn_etl.schema import ID, NO, YES, Content, Table
from churn_etl.sources.parts import MALFORMED
from churn_etl.sources.types.conform import original
from churn_etl.sources.types.labels import MEANS_NO, MEANS_YES, is_blank
from churn_etl.sql import count_where, extend, select, sum_where, where
from data_gen.tables import MONTHLY_CENTS
from data_gen.telco_history import MAX_TENURE, TOTAL_CENTS, first_charge_cents

TELCO = Table(
    "telco",
    {
        **dict.fromkeys(WIDE_COLUMNS, Content.TEXT),
        **dict.fromkeys(WIDE_NUMBERS, Content.NUMBER),
        ID: Content.KEY,
    },
    # The names in IBM's 33-column edition.
    aliases={"tenure": ("Tenure Months",), "Churn": ("Churn Label", "Churn Value")},
    missing_column_remedy=(
        "If a column goes by another name, pass --column Name=their_name, once for each."
    ),
)

_MAY_BE_BLANK = ("gender", "Partner", "Dependents")
_YES_NO = ("Partner", "Dependents", *WIDE_BOOLEANS, *YES_NO_FEATURES)
_LABELS = tuple(KNOWN_LABELS)
_AMOUNTS = ("MonthlyCharges", "TotalCharges")

# For each add-on's column: SQL for whether the customer lacks the service that the add-on needs.
_LACKS_SERVICE = {
    "MultipleLines": f"PhoneService = {MEANS_NO}",
    **dict.fromkeys(INTERNET_ADD_ONS, f"InternetService = '{NO}'"),
}


def is_filled_in(name: str) -> Rule:
    return Rule(name, f"{name} is blank", f"{name} IS NULL", "Fill it in.")


def tenure_is_whole() -> Rule:
    return Rule("tenure", "tenure is not a whole number", "tenure % 100 != 0", "Count months.")


def tenure_in_range() -> Rule:
    reason = f"tenure is above the limit of {MAX_TENURE} months"
    return Rule("tenure", reason, f"tenure > {MAX_TENURE * 100}", "Count months, not days.")


def total_has_a_charge() -> Rule:
    """Returns the rule that a customer with a tenure of 0, and so no charge, has paid nothing."""
    return Rule(
        "TotalCharges",
        "TotalCharges is not 0 at tenure 0, so no charge could carry it",
        "tenure = 0 AND TotalCharges != 0",
        "Leave it blank, or correct the tenure.",
    )


def one_row_for_each_id() -> Rule:
    """Returns the rule that rows with the same id are identical."""
    return Rule(ID, f"another row with this {ID} differs", "conflicting", "Keep one of them.")


def has_its_service(name: str) -> Rule:
    """Returns the rule that warns of an add-on without the service that it needs."""
    rule = Rule(
        name,
        f"{name} is yes without the service that it needs, and the ETL will ignore it",
        f"{name} = {MEANS_YES}",
        "Correct one of the two.",
    )
    return replace(rule.only_where(_LACKS_SERVICE[name]), only_warns=True)


RULES = (
    *rules.key_rules(),
    *(is_filled_in(name) for name in (*_LABELS, *_YES_NO) if name not in _MAY_BE_BLANK),
    *(rules.is_yes_or_no(name, name) for name in _YES_NO),
    *map(rules.not_too_long, _LABELS),
    *map(rules.has_number, WIDE_NUMBERS),
    *map(rules.not_negative, WIDE_NUMBERS),
    *map(rules.amount_in_range, _AMOUNTS),
    tenure_is_whole(),
    tenure_in_range(),
    total_has_a_charge(),
    one_row_for_each_id(),
    *map(has_its_service, _LACKS_SERVICE),
)


@dataclass(frozen=True)
class Counts:
    """The totals of a Telco file.

    `listed` counts the rows that are rejected or have a warning. The last four are about the
    customers who are kept: `charges` sums their tenures, and `largest_cents` is the largest amount
    that will be written.
    """

    rows: int
    listed: int
    rejected: int
    customers: int
    charges: int
    longest_tenure: int
    largest_cents: int


def checked_rows(conformed: DataFrame) -> DataFrame:
    """Returns the rows with their labels decoded, and marked `listed`, `rejected` and `kept`.

    A row is listed if it is rejected or has a warning. Of several identical rows, one is kept.
    Cache the result, or Spark will copy the reading of every column into any filter on it.
    """
    # Hash the cells as text. xxhash64 skips nulls, and would not see which column held one.
    cells = (f"coalesce(CAST({name} AS STRING), '')" for name in (*TELCO.columns, MALFORMED))
    rows = _with_implied_blanks(_decoded(conformed))
    rows = extend(rows, {"fingerprint": f"xxhash64({', '.join(cells)})"})
    in_order = f"PARTITION BY {ID} ORDER BY fingerprint"
    whole = f"{in_order} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING"
    steps = (
        {
            "conflicting": f"min(fingerprint) OVER ({whole}) != max(fingerprint) OVER ({whole})",
            "repeated": f"row_number() OVER ({in_order}) > 1",
        },
        {"rejected": rules.any_broken(RULES), "doubtful": rules.any_broken(RULES, warnings=True)},
        {"listed": "rejected OR doubtful", "kept": "NOT (rejected OR repeated)"},
    )
    return reduce(extend, steps, rows)


def counts_of(checked: DataFrame) -> Counts:
    """Returns the totals of `checked_rows`. Runs a job."""
    tenure = "tenure div 100"
    largest = f"greatest({first_charge_cents('TotalCharges', tenure)}, MonthlyCharges)"
    totals = checked.selectExpr(
        "count(1)",
        *map(count_where, ("listed", "rejected", "kept")),
        sum_where("kept", tenure),
        *(f"coalesce(max({where('kept', value)}), 0)" for value in (tenure, largest)),
    )
    return Counts(*totals.collect()[0])


def kept_customers(checked: DataFrame) -> DataFrame:
    """Returns one row for each customer who passed, with amounts in cents and tenure in months."""
    answers = [name for name in _YES_NO if name not in WIDE_BOOLEANS]
    return checked.where("kept").selectExpr(
        ID,
        *_LABELS,
        *(f"{name} = {MEANS_YES} AS {name}" for name in WIDE_BOOLEANS),
        *(
            f"CASE {name} WHEN {MEANS_YES} THEN '{YES}' WHEN {MEANS_NO} THEN '{NO}' END AS {name}"
            for name in answers
        ),
        "CAST(tenure div 100 AS INT) AS tenure",
        f"MonthlyCharges AS {MONTHLY_CENTS}",
        f"TotalCharges AS {TOTAL_CENTS}",
    )


def _decoded(conformed: DataFrame) -> DataFrame:
    """Returns the rows with each yes or no as a code, and each known label in our spelling."""
    decoded = {name: labels.yes_no(name, may_be_unknown=name in _MAY_BE_BLANK) for name in _YES_NO}
    decoded |= {name: labels.canonical(name, name, f"{name}_code") for name in _LABELS}
    coded = extend(conformed, {f"{name}_code": labels.label_code(name, name) for name in _LABELS})
    return select(coded, decoded, keep=[name for name in conformed.columns if name not in decoded])


def _with_implied_blanks(rows: DataFrame) -> DataFrame:
    """Returns the rows with the blanks filled in whose value follows from the rest of the row.

    An add-on is "no" without its service, and `TotalCharges` is 0 at a tenure of 0.
    """
    implied = {
        name: f"coalesce({name}, IF({lacks}, {MEANS_NO}, NULL))"
        for name, lacks in _LACKS_SERVICE.items()
    }
    unbilled = f"tenure = 0 AND {is_blank(original('TotalCharges'))}"
    implied["TotalCharges"] = f"IF({unbilled}, 0, TotalCharges)"
    return rows.withColumns({name: F.expr(sql) for name, sql in implied.items()})
