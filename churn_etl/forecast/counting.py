"""The forecast's Spark queries, which sum customers into tables small enough for the driver.

Those tables grow with the number of months, terms and segments, but not of customers. A segment is
the customers who share a **label**: one value of an attribute, such as the plan "Basic". A **line**
is one thing that a customer bought. The **as-of date** is the last day that the input covers.
Months are running numbers, and amounts are cents.

The queries read the ledger's customer changes, and add what only the forecast needs:

- A customer's **term** is the ledger's `leading_term`: the billing period, in months, of their
  largest line. It is 0 while they are not a customer. MRR is monthly recurring revenue.
- Their **phase** is the month in which they took that term, modulo the term. They renew in the
  months with that remainder.
- A **spell** is an unbroken time as a customer, and `cohort` is the month in which it began.
- The **origin** is the first month that is not whole, and so the first that is forecast.
"""

from pyspark.sql import DataFrame

from churn_etl.engine.cache import Cache
from churn_etl.forecast.records import VALUED_MONTHS, Joiners, Move, Standing
from churn_etl.ledger.changes import at_opening
from churn_etl.ledger.model import Attribute, Ledger
from churn_etl.ledger.notices import known_ends
from churn_etl.metrics.renewals import with_next_renewals
from churn_etl.schema import ID
from churn_etl.sql import aggregate, extend, literal, month_number, select, so_far, sum_where, where

# The terms, in months, that the forecast models. Any other, such as a week, counts as one month.
_TERMS = "2, 3, 4, 6, 12, 18, 24, 36, 48, 60"
_BY_MONTH = f"PARTITION BY {ID} ORDER BY month"
_SO_FAR = so_far(ID, "month")
# The columns that define a **kind** of customer: `term`, `cohort`, `phase`, `bound_until` and
# `ends`. The forecast treats all customers of one kind alike.
KIND = Standing._fields[:5]


def modelled_term(months: str) -> str:
    """Returns SQL for the term under which a billing period of whole `months` is modelled."""
    return f"IF({months} IN ({_TERMS}), {months}, 1)"


def monthly_states(ledger: Ledger, changes: DataFrame) -> DataFrame:
    """Returns a row for each customer and `month` in which their MRR or their term changed.

    `changes` is the ledger's table of customer changes. `opening` is the MRR at the month's start,
    with its `term` and `phase`. `closing` is the MRR at its end, with `next_term` and `next_phase`.

    Each row also has three months of the customer's: their first (`began`), that of their last row
    (`latest`), and that of their first departure before the origin (`left_in`, or null).
    """

    def term(is_active: str, leading_term: str) -> str:
        """Returns SQL for a term: 0 if not active, and 1 if the input has no billing terms."""
        months = modelled_term(leading_term) if leading_term in changes.columns else "1"
        return f"IF({is_active}, {months}, 0)"

    terms = {
        "term": term("was_active", at_opening("leading_term")),
        "next_term": term("is_active", "leading_term"),
    }
    labelled = (attribute.column for attribute in valued_attributes(ledger))
    changed = select(changes, terms, keep=[ID, "month", "opening", "closing", *labelled]).where(
        "term != next_term OR opening != closing"
    )
    term_taken_in = f"max({where('term != next_term', 'month')}) {_SO_FAR}"
    spells = {
        "cohort": f"max({where('term = 0', 'month')}) {_SO_FAR}",
        "next_phase": f"{term_taken_in} % greatest(next_term, 1)",
    }
    phase = {"phase": f"coalesce(lag(next_phase) OVER ({_BY_MONTH}), 0)"}
    states = extend(extend(changed, spells), phase)
    whole_life, has_left = (
        f"OVER (PARTITION BY {ID})",
        f"next_term = 0 AND month < {ledger.months.stop}",
    )
    landmarks = {
        "began": f"min(month) {whole_life}",
        "left_in": f"min({where(has_left, 'month')}) {whole_life}",
        "latest": f"max(month) {whole_life}",
    }
    return extend(states, landmarks)


def valued_attributes(ledger: Ledger) -> list[Attribute]:
    """Returns the attributes whose segments get a lifetime value.

    The owner is left out. Only today's owner is known, and accounts are handed on as they grow or
    leave, so an owner's past customers say nothing about a new one.
    """
    return [a for a in ledger.segment_attributes if a.column != ledger.shown.get("owner")]


def _sums(cents: str) -> tuple[str, str]:
    """Returns SQL for the sum of an amount and for the sum of its squares."""
    return f"sum({cents})", f"sum(CAST({cents} AS DOUBLE) * {cents})"


def moves(states: DataFrame) -> DataFrame:
    """Returns the `Move` rows: `monthly_states`, summed over the customers who changed alike.

    Those customers share `month`, `cohort`, `term`, `phase` and `next_term`. A row has their
    number, and the sums of their `opening` and `closing` MRR and of the squares of each.
    """
    (opening, opening_squares), (closing, closing_squares) = _sums("opening"), _sums("closing")
    measures = "count(1)", opening, closing, opening_squares, closing_squares
    return aggregate(states, Move._fields[:5], dict(zip(Move._fields[5:], measures, strict=True)))


def current_customers(
    states: DataFrame, lines: DataFrame | None, ledger: Ledger, cache: Cache
) -> DataFrame:
    """Returns the customers who are active on the as-of date or at the last whole month's close.

    Each has the `KIND` columns, and `cents`, their MRR at that close. `bound_until` is the last
    month in which they cannot leave, because they have renewed or signed for a later term. `ends`
    is the month in which they are known to leave. Either is 0 if there is none.

    `is_active` and `closing` are their state and MRR on the as-of date. `was_active` says whether
    they were a customer at the last whole month's close.

    `states` is `monthly_states`. `lines` has the lines that will start or end after the as-of date,
    from `scheduled.changing_lines`, and is None without subscriptions.
    """
    origin = ledger.months.stop
    last = states.where(f"month = latest AND (next_term > 0 OR month = {origin})")
    ends = with_next_renewals(known_ends(ledger, cache), ledger, cache)
    held = {
        "term": "IF(next_term > 0, next_term, term)",
        "own_phase": "IF(next_term > 0, next_phase, phase)",
        "is_active": "next_term > 0",
        "was_active": f"month < {origin} OR term > 0",
        "cents": f"IF(month < {origin}, closing, opening)",
    }
    rows = select(last, held, keep=[ID, "cohort", "closing"])
    rows = rows.join(ends.hint("shuffle_hash"), ID, "left")
    # `main_renews_on` is the date on record of the customer's largest coming renewal, if any.
    # `own_phase` is the phase that their history gives.
    due = f"coalesce({month_number('main_renews_on')}, own_phase)"
    # A renewal on record replaces the phase, unless it is within a month of it. Renewals are that
    # far off in the history too, so the fitted curves already allow for it.
    is_near = f"pmod({due} - own_phase + 1, term) <= 2"
    rows = extend(rows, {"phase": f"IF({is_near}, own_phase, {due} % term)"})
    # `known_end` may be just the end of a paid term. It is a departure only if they `gave_notice`.
    notice = f"IF(gave_notice, {month_number('known_end')}, 0)"
    # If the next renewal is a whole term or more after the origin, the customer cannot leave at the
    # renewals that their phase puts before it. `passed` is the month of the last of those.
    passed = f"{due} - term - pmod({due} - phase + 1, term) + 1"
    bound = f"IF({due} > {origin + 1} AND {passed} >= {origin}, {passed}, 0)"
    if lines is not None:
        rows = rows.join(_signed_terms(lines, ledger).hint("shuffle_hash"), ID, "left")
        # If lines are signed to follow at least half of a customer's MRR, the customer is bound
        # until the last of them starts. Nobody on a monthly term is bound.
        bound = f"greatest({bound}, IF(2 * signed_cents >= closing, signed_for, 0))"
    known = {
        "bound_until": f"IF(term > 1, {bound}, 0)",
        "ends": f"IF(is_active, {notice}, {origin})",
    }
    return extend(rows, known)


def _signed_terms(lines: DataFrame, ledger: Ledger) -> DataFrame:
    """Returns a row for each customer who has signed a line that will follow on from another.

    In `lines`, `next_start` is the day on which a line's successor starts, or null. `signed_cents`
    is the customer's MRR on the as-of date that has such a successor, and `signed_for` is the month
    in which the last successor starts.
    """
    measures = {
        "signed_cents": sum_where(f"start <= {literal(ledger.as_of)}", "monthly_cents"),
        "signed_for": f"max({month_number('next_start')})",
    }
    return aggregate(lines.where("next_start IS NOT NULL"), [ID], measures)


def standings(current: DataFrame) -> DataFrame:
    """Returns the `Standing` rows: `current_customers`, summed over those of one `KIND`.

    A row has their number at the last whole month's close, their MRR then, and its sum of squares.
    """
    measures = sum_where("was_active", "1"), *_sums("cents")
    return aggregate(current, KIND, dict(zip(Standing._fields[5:], measures, strict=True)))


def joiners(states: DataFrame, ledger: Ledger, offer_months: int) -> DataFrame:
    """Returns the `Joiners` rows: customers' first spells, summed by segment, term and length.

    A customer's segments are their labels at the close of their first month. Their `cents` is their
    MRR `offer_months` after they joined, when any introductory offer has ended, or their last MRR
    before then. Their `weight` halves for every six months since they joined.

    A customer counts once for each attribute, whose `position` is from 1, and once at position 0,
    which is all customers. The four `recent_` fields sum the weight, and the weight times each of
    `cents`, itself and the first month's MRR.
    """
    origin, attributes = ledger.months.stop, valued_attributes(ledger)
    early = states.where(f"month <= began + {offer_months} AND month < coalesce(left_in, {origin})")
    cents = f"sum(closing - opening) OVER (PARTITION BY {ID})" if offer_months else "closing"
    columns = {"term": "next_term", "first_cents": "closing", "cents": cents}
    kept = ["month", "began", "left_in", *(attribute.column for attribute in attributes)]
    rows = select(early, columns, keep=kept).where("month = began")
    spells = {
        "months": f"least(coalesce(left_in, {origin - 1}) - began, {VALUED_MONTHS - 1})",
        "has_left": f"coalesce(left_in - began < {VALUED_MONTHS}, false)",
        "weight": f"pow(0.5D, ({origin} - began) / 6D)",
    }
    labels = ", ".join(["''", *(str(attribute.label) for attribute in attributes)])
    rows = extend(rows, spells).selectExpr("*", f"posexplode(array({labels})) AS (position, label)")
    recent = (f"sum(weight * {value})" for value in ("1", "cents", "weight", "first_cents"))
    measures = zip(Joiners._fields[5:], ("count(1)", *_sums("cents"), *recent), strict=True)
    return aggregate(rows, Joiners._fields[:5], dict(measures))
