"""The counts that ride along with the main pass, and the warnings that follow from them."""

import json
from dataclasses import dataclass

from pyspark.sql import DataFrame

from churn_etl.schema import ID, UNKNOWN
from churn_etl.sql import count_where, month_number, select, sum_where, where
from churn_etl.telco.attributes import TABLES, row_count
from churn_etl.telco.federation import HAS_LISTED_ROWS
from churn_etl.telco.schema import BILLING, KNOWN_LABELS

LATE_CHARGE_DAYS = 62

_LATE_CHARGE_FLOOR = 10
_MAY_BE_UNKNOWN = ("gender", "Partner", "Dependents")
_REQUIRED = ("dateOfBirth", "MonthlyCharges", "Contract", "PaymentMethod")
_INCOMPLETE_SHOWN = 100


@dataclass(frozen=True)
class Checks:
    table_rows: dict[str, int]
    unknown: dict[str, int]
    customers: int
    left_out: int
    with_listed_rows: int
    with_new_labels: int
    late_events: int
    leavers: int
    leavers_charged_late: int
    turnover: float
    first_start_month: int | None

    @property
    def dates_give_label_away(self) -> bool:
        late = self.leavers_charged_late
        return late > _LATE_CHARGE_FLOOR and late * 100 > self.leavers

    def late_charge_warning(self) -> str:
        return (
            f"{BILLING.name}: {self.leavers_charged_late:,} of the {self.leavers:,} customers who"
            f" have left are charged more than {LATE_CHARGE_DAYS} days after their last"
            " termination. Such dates would give the label away to a model."
        )

    def unknown_warnings(self) -> list[str]:
        return [
            f"customer_meta: {name} is missing for {count:,} customer(s); it is {UNKNOWN}."
            for name, count in self.unknown.items()
            if count
        ]


def run_checks(everyone: DataFrame) -> Checks:
    tables = {BILLING.name: "events", **{name: row_count(name) for name in TABLES}}
    charged_late = f"datediff(last_payment, last_termination) > {LATE_CHARGE_DAYS}"
    counts = {
        "customers": count_where("kept"),
        "left_out": count_where(f"rejected AND {ID} IS NOT NULL"),
        "with_listed_rows": count_where(HAS_LISTED_ROWS),
        "with_new_labels": count_where(f"kept AND least({', '.join(KNOWN_LABELS)}) < 0"),
        "late_events": sum_where("kept", "late_events"),
        "leavers": count_where("kept AND Churn"),
        "leavers_charged_late": count_where(f"kept AND Churn AND {charged_late}"),
        "turnover": sum_where("kept", "(2D * bill - spend + MonthlyCharges) / 100"),
        "first_start_month": month_number(f"min({where('kept', 'start')})"),
    }
    rows = {name: f"coalesce(sum({column}), 0)" for name, column in tables.items()}
    unknown = {name: count_where(f"kept AND {name} IS NULL") for name in _MAY_BE_UNKNOWN}
    found = select(everyone, {**counts, **rows, **unknown}).collect()[0]
    return Checks(
        table_rows={name: found[name] for name in rows},
        unknown={name: found[name] for name in unknown},
        **{name: found[name] for name in counts},
    )


def incomplete_customers(everyone: DataFrame) -> list[str]:
    """A line of JSON for each of the first billed customers who lack something."""
    names = (*_MAY_BE_UNKNOWN, *_REQUIRED)
    lacking = everyone.where(f"events IS NOT NULL AND ({' IS NULL OR '.join(names)} IS NULL)")
    gaps = select(lacking, {name: f"{name} IS NULL" for name in names}, keep=[ID, "kept"])
    return [
        json.dumps({ID: row[ID], "missing": [n for n in names if row[n]], "kept": row["kept"]})
        for row in gaps.orderBy(ID).limit(_INCOMPLETE_SHOWN).collect()
    ]
