"""Adds to today's customers what their contracts say: what is due, and what has been cancelled.

Take a three-year contract that is billed yearly. The model's features guess that it renews after
one year, because they know only its start and its billing term. They cannot use its renewal date
(`renews`) or its `end`, which may have been written after the past date (*cutoff*) that the
features describe. For today's customers those columns are safe to use. So where they contradict the
guess, the model is asked again with the true values. A renewal that is already signed still counts
as due.

A *line* is one thing that a customer bought. The *label window* is the coming period in which the
model predicts departures. MRR is monthly recurring revenue.
"""

from collections.abc import Collection

from pyspark.sql import DataFrame

from churn_etl.engine.cache import Cache
from churn_etl.features.subscriptions import DAYS_TO_RENEWAL, MRR_DUE_PERCENT
from churn_etl.ledger.committed import cents_with_notice
from churn_etl.ledger.model import Ledger
from churn_etl.ledger.notices import known_ends
from churn_etl.limits import LAST_DATE
from churn_etl.metrics.renewals import with_next_renewals
from churn_etl.months import add_months
from churn_etl.schema import ID
from churn_etl.scoring.model import ON_RECORD, feature_column
from churn_etl.scoring.records import ScoringOptions
from churn_etl.sql import ceil, literal, select, where


def contracts(ledger: Ledger, cache: Cache, options: ScoringOptions) -> DataFrame:
    """Returns a row for each active customer, with `name`, `owner` and what their contracts say.

    - `known_end` is the day on which they are recorded to leave. `gave_notice` says that this is a
      cancellation, and not just the end of a paid term.
    - `renews_on` is their next renewal, and `main_renews_on` their largest coming one.
    - `cents_due` is the MRR that comes up for renewal in the label window.
    - `notice_cents` is the MRR of their cancelled lines, and `notice_from` the day the first ends.
    - `held_renews`, only with subscriptions, is the `renews` date of their largest current line.
    """
    window = add_months(options.cutoff, options.lead), options.window_end
    rows = with_next_renewals(known_ends(ledger, cache), ledger, cache, window)
    columns = {role: ledger.shown.get(role, "CAST(NULL AS STRING)") for role in ("name", "owner")}
    if ledger.subscriptions:
        rows = rows.join(cents_with_notice(ledger).hint("shuffle_hash"), ID, "left")
        columns["held_renews"] = "held_renews"
    else:
        columns |= {"notice_cents": "0L", "notice_from": "CAST(NULL AS DATE)"}
    return rows.join(select(ledger.customers, columns, keep=[ID]).hint("shuffle_hash"), ID)


def features_on_record(names: Collection[str], options: ScoringOptions) -> dict[str, str]:
    """Returns SQL for the two renewal features as the contracts correct them, by new column name.

    The two are the days to the next renewal, and the percentage of MRR that is due in the label
    window. One that is not among the model's features, `names`, is left out. Each keeps its guessed
    value, unless the guess was wrong about whether anything is due in the label window.

    The rows must have the columns of `contracts`, the customer's MRR in `cents`, and both features
    under their own names.
    """
    # A ramp is a contract whose price rises in steps. An export may lack its later steps, and so
    # have no next renewal. `held_renews` then stands in, if it lies after the label window. A date
    # of `LAST_DATE` means "never", and is ignored.
    is_locked = (
        f"held_renews >= {literal(options.window_end)} AND held_renews < {literal(LAST_DATE)}"
    )
    renews_on = f"coalesce(main_renews_on, {where(is_locked, 'held_renews')})"
    due = "coalesce(cents_due, 0)"
    is_wrong = f"{renews_on} IS NOT NULL AND ({due} > 0) != ({MRR_DUE_PERCENT} > 0)"
    values = {
        MRR_DUE_PERCENT: f"least({ceil(f'100D * {due} / greatest(cents, 1)')}, 100)",
        DAYS_TO_RENEWAL: f"datediff({renews_on}, {literal(options.cutoff)})",
    }
    return {
        ON_RECORD + feature_column(name): f"CAST(IF({is_wrong}, {value}, {name}) AS DOUBLE)"
        for name, value in values.items()
        if name in names
    }
