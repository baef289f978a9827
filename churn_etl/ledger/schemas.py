"""The columns of the ledger's frames, with their Spark types. A frame may have more.

Amounts are cents, and a month is `sql.month_number`. A test holds every producer to these.
"""

from churn_etl.schema import ID

# One row for each id that the results are made from. It also has the attributes (those of lines as
# last held), and the columns that the `Ledger` names.
CUSTOMERS = {
    ID: "string",
    "first_seen": "date",
    # Null if they are never active.
    "start": "date",
    # The days on which they became active, and those on which they left.
    "creations": "array<date>",
    "terminations": "array<date>",
    # See `life.with_bounds`.
    "first_termination": "date",
    "final_termination": "date",
    "Churn": "boolean",
    "last_termination": "date",
    "last_payment": "date",
}
# With subscriptions: their longest term, and the `renews` of the line that leads or led last.
SUBSCRIBERS = CUSTOMERS | {
    "longest_term": "double",
    "held_renews": "date",
}
# The finer grain: one thing that a customer bought, for at least a day. A line also has a column
# for each attribute of [subscriptions]. A row that begins with a trial gives two lines.
LINES = {
    ID: "string",
    # The customer's id as the source has it. It differs from the one above only under a parent.
    "account": "string",
    # The `id` of the row that it came from; null if [subscriptions] names no such column.
    "row_id": "string",
    # Null if [subscriptions] names no such column, and "Unknown" for a blank cell.
    "product": "string",
    # As the row gives it, and 1 if it does not.
    "quantity": "double",
    "start": "date",
    # The first day without service, or null if the line has no end.
    "end": "date",
    # What the row charges, in hundredths of its own `currency`; 0 during a trial.
    "amount": "bigint",
    "currency": "string",
    # The fixed worth of one unit of that currency. Only a free line may lack it.
    "rate": "double",
    "term_months": "double",
    # The months that `amount` pays for: the term or, for a prorated line, a part of it.
    "paid_months": "double",
    # `amount` x `rate` / `paid_months`, rounded. A discount or a credit is negative.
    "monthly_cents": "bigint",
    # Whether it ends early because the next row replaces it.
    "is_replaced": "boolean",
    # The last four are null unless known. `notice` is the day on which the customer cancelled, and
    # `renews` the day on which the contract comes due.
    "notice": "date",
    "renews": "date",
    # For an invoice line, the end of the period that it was billed for, even if it stopped sooner.
    "period_end": "date",
    "reason": "string",
}
# The coarser grain: a customer in a month in which anything changed. A row also has the customer's
# attributes, and the columns that `Ledger.shown` names.
CUSTOMER_CHANGES = {
    ID: "string",
    "month": "int",
    # False for a month that goes on after the as-of date.
    "is_whole_month": "boolean",
    # At the month's opening, and at its close.
    "was_active": "boolean",
    "is_active": "boolean",
    "opening": "bigint",
    "closing": "bigint",
    # True in one row of each customer, so that customers can be counted.
    "is_first": "boolean",
    # The rest are the same in all of a customer's rows. `cohort` is the month of `start`.
    "first_seen": "date",
    "start": "date",
    "cohort": "int",
    # On the as-of date: whether they have left, and what they pay a month or paid last.
    "has_left": "boolean",
    "last_price": "bigint",
}
# With subscriptions, a row also has the attributes of the leading line: at the close, at the
# opening (`opening_*`) and on the as-of date (`today_*`). Where some terms are longer than a month,
# it has that line's `leading_term` and `leading_phase` too, at the close and at the opening.
SUBSCRIBER_CHANGES = CUSTOMER_CHANGES | {
    # The month of the customer's next row or, if it is earlier, the first month that is not whole.
    "until": "int",
    # new, reactivation, expansion, contraction or churn; null if MRR closes as it opened.
    "movement": "string",
    # Why they left; null for a customer who is active at the close.
    "reason": "string",
}
# A day on which a customer's MRR changes.
MRR_CHANGES = {
    ID: "string",
    "day": "date",
    "mrr_before": "bigint",
    "mrr_after": "bigint",
    # The day since which no line has paid, or null if one pays for this day. With grace, a customer
    # leaves some days after it.
    "unpaid_since": "date",
}
CHARGES = {ID: "string", "date": "date", "cents": "bigint"}
# The bill is `closing`, which may be 0, from `month` to just before `until`. `previous_bill` is the
# last bill before it that was not 0.
BILL_CHANGES = {
    ID: "string",
    "month": "int",
    "until": "int",
    "opening": "bigint",
    "closing": "bigint",
    "previous_bill": "bigint",
}
# Totals within one calendar year: see `bills.by_year`. `bill` sums the year's positive charges, in
# the row whose `month` is January. Any other charge is in the row of its own month.
YEARS = {
    ID: "string",
    "month": "int",
    "charges": "bigint",
    "spend": "bigint",
    "bill": "bigint",
    "last_charge": "date",
}
# An event also has a double for each measure.
EVENTS = {ID: "string", "date": "date"}
