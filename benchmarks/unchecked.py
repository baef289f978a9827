"""The ETL with its quality counts made constant, to measure what they cost. Not for real use."""

import sys
from collections.abc import Mapping, Sequence
from unittest.mock import patch

from pyspark.sql import DataFrame

from churn_etl import cli, sql
from churn_etl.telco.attributes import TABLES, row_count

# Spark prunes whatever fed these aggregates: every row rule, fingerprint and counter.
_CONSTANTS = {
    **dict.fromkeys(("has_bad_event", "has_bad_attribute", "has_warning"), "false"),
    **dict.fromkeys(("events", *map(row_count, TABLES)), "1L"),
    **dict.fromkeys(("conflicts", "late_events", "bill"), "0L"),
    "last_payment": "CAST(NULL AS DATE)",
}


def _aggregate(frame: DataFrame, keys: Sequence[str], measures: Mapping[str, str]) -> DataFrame:
    kept = {name: _CONSTANTS.get(name, measure) for name, measure in measures.items()}
    return sql.aggregate(frame, keys, kept)


if __name__ == "__main__":
    with (
        patch("churn_etl.ledger.lifetimes.aggregate", _aggregate),
        patch("churn_etl.telco.attributes.aggregate", _aggregate),
        patch("churn_etl.ledger.lifetimes.any_broken", lambda rules: "false"),
        patch("churn_etl.telco.attributes.any_broken", lambda rules, warnings=False: "false"),
    ):
        sys.exit(cli.main())
