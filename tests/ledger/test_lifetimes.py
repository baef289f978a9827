from chispa import assert_df_equality

from churn_etl.ledger.bills import timeline
from churn_etl.ledger.lifetimes import event_totals, lifetimes
from churn_etl.sql import EPOCH

CHARGE, CREATION, TERMINATION = range(3)


def events(spark, rows):
    """Rows are (customer, kind, cents, days since 1970)."""
    values = ", ".join(map(str, rows))
    return spark.sql(
        "SELECT customerID, kind_code, CAST(value AS BIGINT) AS value, false AS has_bad_event,"
        f" date_add(DATE'1970-01-01', day) AS date FROM VALUES {values}"
        " AS t(customerID, kind_code, value, day)"
    )


def assert_rows(frame, rows):
    values = ", ".join(map(str, rows)).replace("None", "NULL")
    expected = frame.sparkSession.sql(f"SELECT * FROM VALUES {values}").toDF(*frame.columns)
    typed = expected.select(*(expected[f.name].cast(f.dataType) for f in frame.schema))
    assert_df_equality(frame, typed, ignore_row_order=True, ignore_nullable=True)


def test_lifetimes(spark):
    histories = {
        "refunded": [(CHARGE, 500, 1), (CHARGE, 500, 1), (CHARGE, -200, 40), (CHARGE, 0, 41)],
        "charged after leaving": [(CREATION, 9, 1), (TERMINATION, 9, 5), (CHARGE, 100, 6)],
        "returned": [(CREATION, 0, 1), (TERMINATION, 0, 5), (CREATION, 0, 9)],
        "changed plan": [(CHARGE, 100, 1), (TERMINATION, 0, 5), (CREATION, 0, 5)],
        "joined and left": [(TERMINATION, 0, 5), (CREATION, 0, 5)],
        "left, then both": [(TERMINATION, 0, 2), (CREATION, 0, 5), (TERMINATION, 0, 5)],
    }
    rows = [(name, *event) for name, history in histories.items() for event in history]
    totals = event_totals(events(spark, rows), None)
    expected = [
        ("refunded", 4, 800, False, 1),
        ("charged after leaving", 1, 100, True, 1),
        ("returned", 0, 0, False, 1),
        ("changed plan", 1, 100, False, 1),
        ("joined and left", 0, 0, True, 5),
        ("left, then both", 0, 0, True, None),
    ]
    for source in (totals, timeline(events(spark, rows), EPOCH)):
        found = lifetimes(source, with_changes=False).selectExpr(
            "customerID", "charges", "spend", "Churn", "datediff(start, DATE'1970-01-01') AS start"
        )
        assert_rows(found, expected)


def test_a_bill_knows_its_neighbours_across_unbilled_months(spark):
    charges = [(100, 0), (50, 30), (-70, 31), (400, 95)]
    months = timeline(events(spark, [("A", CHARGE, *charge) for charge in charges]), EPOCH)
    found = months.where("bill > 0").selectExpr(
        "bill", "previous_bill", "next_billed_month - month AS gap", "late_events"
    )
    assert_rows(found, [(150, None, 3, 1), (400, 150, None, 1)])
