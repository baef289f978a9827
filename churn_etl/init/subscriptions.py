"""Fills in the [subscriptions] section of churn.toml, and accounts for every column of its table.

- A role is a key of that section that names a column, such as `start` or `amount`.
- A `Reading` is one way to fill a role, such as `price / 100`. It has the key's value in churn.toml
  as `toml_value`, its `sql`, and its result for each row in `values`.
- A `Proposal` holds a role's readings, and any doubts, which are sentences for the user. With
  several readings or a doubt, the key is a `Blank`: a question. `months` is worked out for
  each possible price, and is filled in only if all give the same.
- A column is explained once `init` knows what it does to the figures. The others go into one
  question, under the key `where`, unless they are plainly descriptive.
- A term is the number of months that an amount pays for.
- `shape` is a `ReshapedTable`: the table after any query. If that query adds each row's start and
  end, `shape.period` has those two columns. With `shape.is_history`, a row is a subscription's
  state at some time, and not the whole subscription.

A column's `cells` are its text in each row, and its `cell_counts` count the distinct non-empty
cells. A flag is a column with only words for yes and no. A name `means` something if all of it fits
words.toml, and `mentions` it if one word does. `says` looks up a cell there.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from itertools import combinations, compress

from churn_etl.init import end_dates
from churn_etl.init.amounts import propose_amount, quantity_columns
from churn_etl.init.billing_terms import constant_term, hinted_terms, propose_months, term_readings
from churn_etl.init.column_roles import (
    customer_columns,
    end_columns,
    price_columns,
    start_columns,
    subscription_ids,
    successive_rows,
)
from churn_etl.init.draft import (
    Blank,
    Keys,
    Option,
    Proposal,
    Reading,
    blanks,
    format_day,
    shown,
    spelling_keys,
)
from churn_etl.init.end_dates import DAY, Endings, dates_of
from churn_etl.init.reshaping import ReshapedTable
from churn_etl.init.samples import NO, ColumnSample
from churn_etl.init.statuses import involuntary_reasons, is_among, kept_rows
from churn_etl.init.unexplained_columns import Stakes, question_about, unexplained_columns
from churn_etl.init.words import fold, means, mentions

_QUESTIONS = {
    "customer": "which column identifies the customer?",
    "start": "which date is a row's first day?",
    "end": "which date is a row's first day without service?",
    "amount": "what does a row cost?",
    "months": "how many months does an amount pay for?",
}
_NO_CUSTOMER = (
    "If no column identifies the customer, choose the row's id. Each row then counts as one"
    " customer."
)
_NO_START = 'If each row is one month, see "Monthly snapshots" in docs/getting-started/recipes.md.'
_HISTORY = (
    'If they are versions of one row, follow "A history table" in docs/getting-started/recipes.md.'
)
# The meanings of date columns that `init` knows. A date under any other name may be an end.
_KNOWN_DATES = (
    *("start", "end", "notice", "renews", "created", "version", "descriptive"),
    *("trial_start", "trial_end", "paused"),
)


class SubscriptionsSection:
    """The [subscriptions] section for a table, in `keys`, and the values that a run would read.

    `customers`, `starts`, `ends`, `amounts` and `months` have a value for each row, by the first
    reading of their role. An end is the first day without service. `kept` marks the rows that
    `where` keeps, and `paid` those of them that have an amount.
    """

    def __init__(self, shape: ReshapedTable, answers: Mapping[str, Option]) -> None:
        """Works out every key, given the user's `answers` so far. Later steps use earlier ones."""
        self.shape, self.table, self._answers = shape, shape.table, answers
        table = self.table
        self.keys: Keys = {"sql": shape.query} if shape.query else {"path": table.path}
        # The readings of each role that are still possible.
        self._readings: dict[str, Sequence[Reading]] = {}
        self._explained = {column for column in table.columns if column.name in shape.explained}
        self._terms = term_readings(table, self._explained)
        self._prices = self._price_columns()

        self.customers: Sequence[str] = self._choose_customer().values
        self.starts: Sequence[datetime | None] = self._choose_start().values
        self._choose_rows()
        self._choose_end()
        self._choose_amount_and_months()
        self._choose_other_roles()
        self._check_for_repeats()
        monthly = [a / Decimal(m or 1) for a, m in zip(self.amounts, self.months, strict=True)]
        self._stakes = Stakes(table, self.paid, monthly, " a month")
        self.notes = [*shape.notes, *self._stakes.left_out(self._rows)]
        self._ask_about_the_rest()
        if self.keys["end"] is None:
            self.notes.append(
                f"{table.path}: no column holds an end, so nobody ever leaves. If customers have"
                " cancelled, export their rows too."
            )
        self.keys |= spelling_keys(table)
        for price in self._prices:
            self.keys |= spelling_keys(table, price)

    def is_blank(self, *keys: str) -> bool:
        """Returns whether any of these keys is left for the user to choose."""
        return not blanks(self.keys).keys().isdisjoint(keys)

    def first_rows(self) -> list[Sequence[str]]:
        """Returns a header and three rows as a run would read them, with "?" where in doubt."""
        is_known = not self.is_blank("amount", "months", "decimal_mark")
        return [
            ("customer", "first day", "first day without service", "a month"),
            *(
                (
                    "?" if self.is_blank("customer") else self.customers[row],
                    "?" if self.is_blank("start") else format_day(self.starts[row]),
                    "?" if self.is_blank("end") else format_day(self.ends[row]),
                    f"{self._stakes.amounts[row]:,.2f}" if is_known else "?",
                )
                for row in [*compress(self.table.rows, self.kept)][:3]
            ),
        ]

    def _choose(self, key: str, proposal: Proposal, *, explains: bool = True) -> Reading:
        """Sets the key to its only reading, to the user's answer, or to a question.

        Returns the first reading that is still possible. With `explains`, the columns of all the
        readings count as explained. Without it, only those of the chosen or only reading do.
        """
        proposal = Proposal.either([proposal])
        readings = proposal.readings
        self._explain(readings if explains else ())
        if answer := self._answers.get(key):
            readings = [
                reading for reading in readings if reading.toml_value == answer.value
            ] or readings
            self.keys[key] = answer.value
        else:
            self.keys[key] = proposal.value(_QUESTIONS.get(key, f"which column holds {key}?"))
        self._explain(readings if len(readings) == 1 else ())
        self._readings[key] = readings or [Reading(None, "", [None] * len(self.table.rows))]
        return self._readings[key][0]

    def _explain(self, readings: Iterable[Reading]) -> None:
        """Marks the columns in these readings' SQL as explained."""
        sql = " ".join(reading.sql for reading in readings)
        self._explained |= {column for column in self.table.columns if column.sql in sql}

    def _choose_customer(self) -> Reading:
        """Sets the key `customer`. Returns its first reading, whose `values` are each row's id.

        If no column is named like a customer, the user is asked. The answers are the text and
        number columns, apart from flags and prices. Those with the most distinct cells come first,
        as they are the likeliest ids.
        """
        table = self.table
        found = customer_columns(table)
        others = [c for c in table.columns if c.kind in ("text", "number") and not c.is_flag]
        others = [column for column in others if column not in self._prices]
        others.sort(key=lambda column: -len(column.cell_counts))
        readings = [Reading.of(column, column.cells) for column in found or others]
        doubts = [] if found else [_NO_CUSTOMER]
        return self._choose("customer", Proposal(readings, doubts), explains=bool(found))

    def _choose_start(self) -> Reading:
        """Sets the key `start`. Returns its first reading, whose `values` are each row's start.

        If no column is named like a start, the user is asked to choose among the dates. A single
        date needs no question if the rows are renewals: the table has no end or status, and a
        customer's rows are a term apart. This also sets `_are_renewals`.
        """
        table = self.table
        found = self.shape.period[:1] or start_columns(table)
        dates = table.columns_of_kind("date")
        others = [column for column in dates if column not in end_columns(table)]
        readings = [dates_of(table, column) for column in found or others or dates]
        self._are_renewals = (
            len(readings) == len(self._terms) == 1
            and not (self.shape.period or end_columns(table) or table.columns_meaning("status"))
            and end_dates.are_renewals(self.customers, readings[0], self._terms[0])
        )
        doubts = [] if found or self._are_renewals else [_NO_START]
        return self._choose("start", Proposal(readings, doubts), explains=bool(found))

    def _price_columns(self) -> list[ColumnSample]:
        """Returns the columns that could be the price.

        If they are just an `mrr` and an `arr` that is 12 times as much, only the `mrr` is returned.
        """
        found = price_columns(self.table)
        rates = [c for word in ("mrr", "arr") for c in found if word in c.name.lower()]
        if len(found) == len(set(rates)) == len(rates) == 2:
            pairs = zip(*map(self.table.numbers, rates), strict=True)
            if all(abs(12 * mrr - arr) < 1 for mrr, arr in pairs):
                self._explained.add(rates[1])
                return rates[:1]
        return found

    def _choose_rows(self) -> None:
        """Sets `kept` and `paid`, by the columns that are known to be the rows' status.

        It also sets what later steps need to know about the rows:

        - `_lengths`: the days from each row's start to its end, or None if it lacks either.
        - `_prorations`: the flags that mark a prorated row.
        - `_are_periods`: every row has a start and an end, and the table is no history.
        - `_are_bills`: the rows are also invoice lines, as a flag for proration or a column named
          for invoices shows.
        """
        table, rows = self.table, self.table.rows
        prices = [*map(table.numbers, self._prices)] or [[Decimal(1)] * len(rows)]
        priced = [*map(any, zip(*prices, strict=True))]
        stops = [dates_of(table, c).values for c in self.shape.period[1:] or end_columns(table)]
        self._lengths = [
            (end - start).days if start and end else None
            for start, end in zip(
                self.starts, stops[0] if stops else [None] * len(rows), strict=True
            )
        ]
        self._prorations = [c for c in table.columns_meaning("proration") if c.is_flag]
        self._are_periods = bool(stops) and None not in self._lengths and not self.shape.is_history
        self._are_bills = self._are_periods and (
            bool(self._prorations) or any(mentions(c.name, "invoice") for c in table.columns)
        )
        # A row that lasted over a day may have been paid for, whatever its status is now. That does
        # not hold for an invoice line, which has a period even if it is void.
        ran = [not self._are_bills and (days or 0) > 1 for days in self._lengths]
        # The kinds of status that leave a row in.
        counting = ["running", "paid"]
        if not (self.shape.is_history or self._are_bills):
            counting += ["ended", *["paused"] * bool(table.columns_meaning("paused", "date"))]
        if end_dates.trial_ends(table, self._readings["start"][0]):
            counting.append("trial")
            self._explained |= {flag for flag in table.columns_meaning("trial") if flag.is_flag}
        self._rows = kept_rows(table, priced, ran, counting, are_bills=self._are_bills)
        self._explained |= {*self._rows.explained}
        self.kept = self._rows.kept
        self.paid = [kept and pays for kept, pays in zip(self.kept, priced, strict=True)]

    def _choose_end(self) -> None:
        """Sets `ends`, and the keys `end` and `end_inclusive`.

        `end_inclusive` says that the table's ends are last days with service, such as 31 March. It
        is a question if the columns that could be the end disagree on that.
        """
        table, starts = self.table, self._readings["start"]
        self._endings = facts = Endings(table, self.customers, starts[0], self.paid)
        # The periods that a query makes always end on the first day without service.
        votes = {
            end_dates.are_last_days(self.customers, self.starts, dates_of(table, column))
            for column in (() if self.shape.period else end_columns(table))
        }
        self._are_last_days = votes == {True}
        if self.shape.period:
            proposal = Proposal([dates_of(table, self.shape.period[1])])
        elif self._are_renewals:
            proposal = Proposal([end_dates.after_term(starts[0], self._terms[0])])
        else:
            # The start of anything, such as the current period, is no end.
            unknown = [
                column
                for column in table.columns_of_kind("date")
                if not (means(column.name, *_KNOWN_DATES) or mentions(column.name, "start"))
            ]
            proposal = facts.propose(unknown, are_last_days=self._are_last_days)
            if proposal.readings[0] is facts.none and not proposal.doubts:
                proposal = Proposal([*self._ends_without_a_name(unknown), facts.none])
        # A date that only may be an end is still asked about, in case it says something else.
        end = self._choose("end", proposal, explains=False)
        self._explained |= {*end_columns(table)} if not self.shape.is_monthly else set()
        if not self.shape.is_history:
            self._explained |= {*facts.flags, *table.columns_meaning("paused", "date")}
        if any(term.sql in each.sql for term in self._terms for each in self._readings["end"]):
            # A later export may have a new term. It must stop the run, and not give an endless row.
            self._terms = [term._replace(toml_value={"sql": term.sql}) for term in self._terms]
        if len(votes) > 1:
            options = [
                Option(False, "The first day without service"),
                Option(True, "The last day with service"),
            ]
            self.keys["end_inclusive"] = Blank("is the end the last day with service?", options)
        else:
            self.keys["end_inclusive"] = self._are_last_days
        self.ends = [time and time + DAY * self._are_last_days for time in end.values]

    def _ends_without_a_name(self, unknown: Sequence[ColumnSample]) -> Iterator[Reading]:
        """Yields what could end the rows of a table in which no column is named like an end.

        `unknown` are the date columns whose names are not known, and each but the start is a
        candidate. If the table has no known status, nor a flag such as `is_test`, there are more: a
        renewal date, if some have passed, or without a renewal date the start plus one term.
        """
        table, starts = self.table, self._readings["start"]
        yield from (
            dates_of(table, c) for c in unknown if [c.name] != [s.toml_value for s in starts]
        )
        # A status shows that rows run on after their first term. So do renewals still to come.
        renewals = [dates_of(table, column) for column in table.columns_meaning("renews", "date")]
        if not self._rows.explained and renewals:
            yield from (each for each in renewals if any(map(self._endings.is_past, each.values)))
        elif not self._rows.explained:
            yield from (
                end_dates.after_term(start, term) for start in starts for term in self._terms
            )

    def _choose_amount_and_months(self) -> None:
        """Sets `amounts` and `months`, and their keys.

        If no column is named like a price, the unexplained numbers are offered, apart from ids.
        Invoice lines get `amount_covers = "period"` in place of `months`: each amount pays for the
        time from its row's start to its end.
        """
        table = self.table
        others = [c for c in table.columns_of_kind("number") if not mentions(c.name, "id")]
        self._hints = hinted_terms(table, self._explained) if not self._terms else []
        terms, amounts = {}, {}
        for column in self._prices or [c for c in others if c not in self._explained]:
            terms[column] = self._propose_months(column)
            amounts[column] = propose_amount(table, column, terms[column].readings[0].values)
        proposal = Proposal.either(amounts.values())
        if not amounts:
            advice = (
                'If the price is in another table, see "A table of plans" in'
                " docs/getting-started/recipes.md."
            )
            proposal = Proposal((), [advice])
        amount = self._choose("amount", proposal, explains=bool(self._prices))
        self.amounts: Sequence[Decimal] = [value or Decimal(0) for value in amount.values]
        # The proposals for `months` of the price columns that `amount` may still use.
        possible = [
            proposal
            for column, proposal in terms.items()
            if any(
                reading.sql.lstrip("(").startswith(column.sql)
                for reading in self._readings["amount"]
            )
        ]
        months = self._choose("months", Proposal.either(possible or [self._propose_months(None)]))
        self.months: Sequence[float | None] = months.values
        if self._are_bills and self.keys["months"] is None:
            self.keys["amount_covers"] = "period"
            self._choose_column("proration", self._prorations)
        elif isinstance(question := self.keys["months"], Blank) and self._are_periods:
            covers = Option(None, "Its own period, as on an invoice", {"amount_covers": "period"})
            options = [option for option in question.options if option.value is not None]
            self.keys["months"] = replace(question, options=[*options, covers])
        self._explain(self._terms)

    def _propose_months(self, price: ColumnSample | None) -> Proposal:
        """Returns the readings of `months` if this column is the price. None stands for no price.

        Invoice lines need no such key, unless the price has a name such as `mrr` that states its
        term. If nothing gives the term, but the rows' lengths suggest that it is not a month, a
        year is offered too, with a doubt.
        """
        table, name = self.table, price.name if price else ""
        says_term = mentions(name, "monthly") != mentions(name, "yearly")
        if self._are_bills and not says_term:
            months = [max(1, round((days or 0) / 30.4)) for days in self._lengths]
            return Proposal([Reading(None, "", months)])
        values = table.numbers(price) if price else [Decimal(0)] * len(table.rows)
        amounts = [value * paid for value, paid in zip(values, self.paid, strict=True)]
        proposal = propose_months(table, name, amounts, self._terms, self._hints)
        lengths = [days for days in compress(self._lengths, self.paid) if days is not None]
        if says_term or self._terms or not lengths:
            return proposal
        # Each length is a whole number of years, give or take a few days.
        if all(days > 360 and (days + 3) % 365 < 9 for days in lengths):
            doubt = "The rows that have an end last whole years."
        elif self._are_periods and not all(27 <= days <= 32 for days in lengths):
            doubt = "Every row has an end, and some are not a month long."
        else:
            return proposal
        return Proposal([*proposal.readings, constant_term(table, 12)], [doubt])

    def _choose_column(self, role: str, found: Sequence[ColumnSample]) -> None:
        """Sets an optional role, if any column was found for it."""
        if found:
            self._choose(role, Proposal([Reading.of(c, c.cells) for c in found]))

    def _choose_other_roles(self) -> None:
        """Sets the optional keys for which the table has a column.

        They are `notice` (the day on which the customer cancelled), `renews`, `trial_end`,
        `currency`, `reason`, `product` and `quantity`. `involuntary` lists the reasons that stand
        for a failed payment. Without a column named like an end, the day of notice is a candidate
        for `end`, so `notice` is not set.
        """
        table = self.table
        ends = self.shape.period or table.columns_meaning("end", "date", "empty")
        for role in ("notice", "renews") if ends else ("renews",):
            self._choose_column(role, table.columns_meaning(role, "date", "empty"))
        starts = self._readings["start"]
        if self.shape.period:
            # A trial runs from the subscription's start, and not from that of a later period.
            firsts = (c for c in start_columns(table) if c.name in self.shape.explained)
            starts = [dates_of(table, column) for column in firsts][:1]
        if trials := [each for start in starts for each in end_dates.trial_ends(table, start)]:
            self._choose("trial_end", Proposal(trials))
        codes = table.columns_meaning("currency", "text")
        self._choose_column("currency", codes)
        reasons = table.columns_meaning("reason", "text")
        self._choose_column("reason", reasons)
        self.keys["involuntary"] = involuntary_reasons(reasons) if reasons else []
        # A name reads better in the results than an id does.
        products = table.columns_meaning("product", "text", "number")
        products.sort(key=lambda column: mentions(column.name, "id"))
        self.keys["product"] = products[0].name if products else None
        quantities = quantity_columns(table)
        if len(quantities) == 1 and min(table.numbers(quantities[0])) >= 0:
            self.keys["quantity"] = quantities[0].name
        self._explained |= {*quantities}

    def _check_for_repeats(self) -> None:
        """Sets the key `id` if each row has its own, and asks for `overlapping` if rows overlap.

        Two paid rows overlap if they share a subscription's id and any product, and the later
        starts over a day before the earlier ends. They may be items that add up, or versions of one
        row. If no id repeats and the table has no ends, the customer stands in for the id.
        """
        table = self.table
        if self.shape.period or self._are_bills or self.is_blank("customer"):
            return
        ids = subscription_ids(table, self.customers)
        if unique := [column for column in ids if column.is_unique]:
            self.keys["id"] = unique[0].name
        has_ends = self.keys["end"] is not None
        keys = [c.cells for c in ids if not c.is_unique] or [self.customers] * (not has_ends)
        product = next((c.cells for c in table.columns if c.name == self.keys["product"]), None)
        for key in keys[:1]:
            paid_starts = [
                time if paid else None for time, paid in zip(self.starts, self.paid, strict=True)
            ]
            items = [*zip(key, product, strict=True)] if product else key
            overlaps = [
                row
                for row, later in successive_rows(items, paid_starts)
                if (self.ends[row] or datetime.max) - DAY > (paid_starts[later] or datetime.max)
            ]
            if overlaps:
                name = next(column.name for column in table.columns if column.cells is key)
                self.keys["overlapping"] = Blank(
                    f"what does it mean that {shown(name)} repeats?",
                    [
                        Option("add", "The rows add up, as items of one subscription do"),
                        Option("replace", "Each row takes the place of the last, from its start"),
                    ],
                    [
                        f"{len(overlaps):,} row(s) overlap the next with that value, such as"
                        f" {shown(key[overlaps[0]])}.",
                        _HISTORY,
                    ],
                )

    def _is_harmless(self, column: ColumnSample) -> bool:
        """Returns whether a column without a role is known to leave the figures as they are."""
        name = column.name
        if mentions(name, "discount"):
            return all(mentions(price.name, "after_discount") for price in self._prices)
        # "no_price" is a sum of money that is not the price, such as tax or a balance.
        if column.kind == "number" and not column.is_flag and mentions(name, "no_price"):
            return "refund" not in fold(name)
        if means(name, "renewing") and column.is_flag:
            # A flag such as auto_renew adds nothing if it is "no" in just the rows with an end.
            rows = compress(zip(column.cells, self.ends, strict=True), self.paid)
            return all((cell.lower() in NO) == bool(end) for cell, end in rows)
        is_period_start = fold(name).startswith(("currentperiodstart", "currenttermstart"))
        return is_period_start or means(name, "parent")

    def _ask_about_the_rest(self) -> None:
        """Sets the key `where` to the conditions on the statuses, or to a question.

        The question is asked if any column is neither explained, harmless nor plainly descriptive.
        """
        table, where = self.table, self._rows.where
        explained = self._explained | {*filter(self._is_harmless, table.columns)}
        columns = unexplained_columns(self._stakes, explained)
        # Also ask about a column of terms if a paid row has an unknown one, such as "lifetime".
        unknown = [
            reading.sql for reading in self._terms if not all(compress(reading.values, self.paid))
        ]
        columns += [c for c in table.columns if c.kind == "text" and c.sql in " ".join(unknown)]
        self.keys["where"] = where or None
        if not columns:
            return
        others = (Option(where, label, keys) for label, keys in self._other_uses(columns))
        self.keys["where"] = question_about(columns, self._stakes, where, others)

    def _other_uses(self, columns: Sequence[ColumnSample]) -> Iterator[tuple[str, Keys]]:
        """Yields answers in which an unexplained column changes a role, and leaves out no row.

        Each is a label for the user, and the keys that it sets. A date may end the rows or their
        trial. A number may multiply the amount or the term. A column with one or two distinct cells
        may mark the yearly amounts.
        """
        dates = [dates_of(self.table, column) for column in columns if column.kind == "date"]
        for stops in (*combinations(dates, 1), *[dates] * (len(dates) > 1)):
            for end in self._readings["end"]:
                label = f"Rows stop on {' or '.join(stop.label for stop in stops)}, at the latest"
                label += f" ({end.label})" * (len(self._readings["end"]) > 1)
                for stop in stops:
                    end = end_dates.earliest(end, stop, end_is_last_day=self._are_last_days)
                yield label, {"end": end.toml_value}
        for date in dates:
            yield f"Rows are free until {date.label}", {"trial_end": date.toml_value}
        if self._are_bills or self.is_blank("amount", "months"):
            return
        amount, months = (self._readings[role][0].sql for role in ("amount", "months"))
        for column in columns:
            name = shown(column.name)
            if column.kind == "number" and not column.is_flag:
                yield (
                    f"The amount is multiplied by {name}",
                    {"amount": {"sql": f"{amount} * {column.sql}"}},
                )
                yield (
                    f"The term is multiplied by {name}",
                    {"months": {"sql": f"{months} * {column.sql}"}},
                )
            elif column.kind != "date" and len(column.cell_counts) < 3 and self._may_be_yearly:
                for cell in column.cell_counts:
                    sql = f"IF({is_among(column, [cell])}, 12, 1)"
                    label = f"The amount is a year's where {name} is {shown(cell)}"
                    yield label, {"months": {"sql": sql}}

    @property
    def _may_be_yearly(self) -> bool:
        """Whether `months` is 1 only by default: no column or price's name gives the term."""
        is_stated = any(mentions(price.name, "monthly") for price in self._prices)
        return self.keys["months"] == 1 and not (is_stated or self._terms)
