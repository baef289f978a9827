"""Reviews an earlier run's scores: who really left, and whether the calls kept anyone.

The scores were made at a cutoff date. They predicted who would leave in the label window, which
opens `lead` months after the cutoff and lasts `horizon` months. A customer's group, in the column
`side`, is `call`, `holdout` (the uncalled control group), `notice` (had already said that they
would leave) or empty. This module needs no XGBoost.

`paid` is a customer's monthly revenue when they were scored. `terminations` lists the days on which
they left, according to today's data. The as-of date is the last day that today's data covers.
"""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

from pyspark.sql import DataFrame, Row

from churn_etl.engine.cache import Cache
from churn_etl.errors import ChurnError
from churn_etl.ledger import life
from churn_etl.ledger.model import Ledger
from churn_etl.months import add_months
from churn_etl.schema import ID, Content, Table
from churn_etl.scoring.experiment import GroupTotals, effect, mrr_saved
from churn_etl.scoring.ranking import with_rank
from churn_etl.scoring.records import CALL, HOLDOUT, NOTICE, Finding, Outcome, Review
from churn_etl.sql import aggregate, count_where, extend, literal, select, sum_where

EARLIER_SCORES = Table(
    "churn_scores",
    {ID: Content.KEY}
    | dict.fromkeys(("cutoff", "probability", "monthly_revenue", "side"), Content.TEXT),
    # The earliest scores have no `group`. Their `known_end` is read instead: see `_upgrade`.
    aliases={"side": ("group", "known_end")},
    missing_column_remedy="Give --review the results as a run wrote them.",
)


def review_scores(
    scores: DataFrame, ledger: Ledger, cache: Cache, *, horizon: int, lead: int, had_list: bool
) -> tuple[Review, list[Finding]]:
    """Returns the review, and a finding if it leaves out customers who are not in today's tables.

    `scores` must have the columns of `EARLIER_SCORES`. `had_list` says whether the earlier run
    issued a call list. If it did not, the called group and the holdout both count as empty.

    Raises a `ChurnError` if the label window has not closed by the as-of date.
    """
    typed = {
        "cutoff": "CAST(cutoff AS DATE)",
        "probability": "CAST(probability AS DOUBLE)",
        "paid": "CAST(monthly_revenue AS DECIMAL(18,2))",
        "side": "coalesce(side, '')",
    }
    departures = ledger.customers.select(ID, "terminations").hint("shuffle_hash")
    joined = cache.checkpoint(select(scores, typed, keep=[ID]).join(departures, ID, "left"))
    counts = _count_scores(joined)
    findings = _check_scores(counts)
    cutoff = counts.latest
    opens = add_months(cutoff, lead)
    closes = add_months(opens, horizon)
    if (last_day := closes - timedelta(1)) > ledger.as_of:
        raise ChurnError(
            f"The label window of the scores of {cutoff} is still open: it closes on {last_day},"
            f" and the as-of date is {ledger.as_of}.\nReview them from {closes} on."
        )
    # The first departure since the cutoff. For a customer with none, the day after the window.
    leaving = f"coalesce({life.first_from('terminations', literal(cutoff))}, {literal(closes)})"
    rows = _upgrade(joined, counts).where(f"terminations IS NOT NULL AND side != '{NOTICE}'")
    rows = cache.checkpoint(select(rows, {"leaving": leaving}, keep=[ID, *typed]))
    rows = extend(rows, {"has_left": f"leaving < {literal(closes)}"})

    # The model predicts only for customers who are still there when the window opens, so only they
    # measure it. A call can work sooner, so the groups also count earlier departures.
    labelled = rows.where(f"leaving >= {literal(opens)}")
    sums = {"n": "count(1)", "risk": "coalesce(sum(probability), 0)", "k": count_where("has_left")}
    [(scored, expected, leavers)] = aggregate(labelled, [], sums).collect()
    auc, lift = _auc_and_lift(labelled, scored, leavers) if 0 < leavers < scored else (None, None)
    groups = call, holdout = _group_totals(rows) if had_list else (GroupTotals(), GroupTotals())
    called, held = (
        Outcome(group.customers, group.leavers, Decimal(f"{group.lost:.2f}")) for group in groups
    )
    review = Review(cutoff, closes, scored, round(expected, 3), leavers, auc, lift, called, held)
    if not (call.customers and holdout.customers):
        return review, findings
    share, saved = effect(call, holdout), mrr_saved(call, holdout)
    review = replace(
        review,
        effect=share.value,
        effect_lower=share.lower,
        effect_upper=share.upper,
        mrr_saved=round(saved.value, 2),
        mrr_saved_lower=round(saved.lower, 2),
        mrr_saved_upper=round(saved.upper, 2),
    )
    return review, findings


def _count_scores(rows: DataFrame) -> Row:
    """Returns, from one query, the counts that `_check_scores` and `_upgrade` need.

    - `scored` counts the rows, and `whole` the distinct customers whose cutoff, probability and
      revenue are all filled in.
    - `earliest` and `latest` are the extremes of `cutoff`.
    - `unknown` counts the customers who are not in today's tables, so that `terminations` is null.
      `example` is the id of one.
    - `ends` counts the rows whose `side` is not a group but an end date.
    """
    has_end = f"side NOT IN ('', '{NOTICE}', '{CALL}', '{HOLDOUT}')"
    counts = {
        "scored": "count(1)",
        "whole": f"count(DISTINCT IF(cutoff IS NULL OR probability + paid IS NULL, NULL, {ID}))",
        "earliest": "min(cutoff)",
        "latest": "max(cutoff)",
        "unknown": count_where("terminations IS NULL"),
        "example": f"min(IF(terminations IS NULL, {ID}, NULL))",
        "ends": count_where(has_end),
    }
    return aggregate(rows, [], counts).collect()[0]


def _check_scores(counts: Row) -> list[Finding]:
    """Returns a finding if some scored customers are not in today's tables.

    `counts` is from `_count_scores`. Raises a `ChurnError` if no scored customer is in today's
    tables, or unless the scores have one complete row for each customer, all at one cutoff.
    """
    if not 0 < counts.whole == counts.scored or counts.earliest != counts.latest:
        raise ChurnError(
            "The earlier scores are empty, repeat a customer, have blank values or mix cutoffs.\n"
            + EARLIER_SCORES.missing_column_remedy
        )
    if not counts.unknown:
        return []
    missing = (
        f"{counts.unknown:,} of the {counts.scored:,} customers who were scored, such as"
        f" {counts.example!r}, are not in today's tables, so what became of them is unknown."
        " Check --review and the export."
    )
    if counts.unknown == counts.scored:
        raise ChurnError(missing)
    message = f"{missing} A review would leave them out."
    return [Finding("restated", message, (f"scores of {counts.latest}",), counts.unknown)]


def _upgrade(rows: DataFrame, counts: Row) -> DataFrame:
    """Returns the scores, with `side` set to `notice` where an old file shows a notice by a date.

    A file without a `group` column has its `known_end` read into `side`, and `counts.ends` counts
    those dates. If most customers had no end date, those who had one had given notice. Otherwise
    the dates were only renewals that were due, and are left as they are, since they match no group.
    """
    if not 0 < 2 * counts.ends < counts.scored:
        return rows
    side = f"IF(side = '', '', '{NOTICE}')"
    return select(rows, {"side": side}, keep=[name for name in rows.columns if name != "side"])


def _auc_and_lift(rows: DataFrame, count: int, leavers: int) -> tuple[float, float]:
    """Returns the AUC and the top-decile lift of the probabilities in `rows`.

    The AUC is the chance that a random leaver ranked above a random stayer, from the sum of the
    leavers' ranks (Mann-Whitney). The lift is the share of leavers in the riskiest tenth, times
    ten. Rows with equal probabilities share their ranks.

    `rows` has `count` customers, and `has_left` is true for `leavers` of them. There must be at
    least one leaver and one stayer.
    """
    # `with_rank` sorts by `at_risk`, so rank 1 is now the highest probability.
    ranked = with_rank(extend(rows, {"at_risk": "probability"}), count)
    # For each distinct probability: the rows that rank above it, its own rows, and its leavers.
    sums = {"above": "min(rank) - 1", "tied": "count(1)", "gone": count_where("has_left")}
    # `places` sums the leavers' ranks, each less a half. `caught` is the leavers in the top tenth.
    totals = {
        "places": "sum(gone * (above + tied / 2D))",
        "caught": f"sum(gone * greatest(0D, least(1D, ({count / 10}D - above) / tied)))",
    }
    [(places, caught)] = aggregate(aggregate(ranked, ["probability"], sums), [], totals).collect()
    return 1 - (places - leavers**2 / 2) / (leavers * (count - leavers)), 10 * caught / leavers


def _group_totals(rows: DataFrame) -> tuple[GroupTotals, GroupTotals]:
    """Returns the totals of the called group and of the holdout. `paid` is monthly revenue."""
    square = "pow(CAST(paid AS DOUBLE), 2)"
    sums = ["count(1)", count_where("has_left"), "sum(paid)", f"sum({square})"]
    sums += [sum_where("has_left", "paid"), sum_where("has_left", square)]
    listed = rows.where(f"side IN ('{CALL}', '{HOLDOUT}')")
    totals = aggregate(listed, ["side"], {f"sum_{n}": sql for n, sql in enumerate(sums)}).collect()
    sides = {
        side: GroupTotals(n, leavers, *map(float, amounts)) for side, n, leavers, *amounts in totals
    }
    return sides.get(CALL, GroupTotals()), sides.get(HOLDOUT, GroupTotals())
