"""The `unmatched` check: finds ids that differ between tables, or that stand for nobody.

It reports a table in which no id is a customer's, one in which many ids are spelt differently
("00123" for "123"), and a placeholder id such as "guest" that many people share.

- A **customer** is an id with a row in the main table: the subscriptions or, without them, the
  charges. A **stranger** is any other id.
- A **nobody** is an id that looks like a placeholder: only zeros and dashes, or one of
  `_WORDS_FOR_NOBODY`.
- A **near miss** is a stranger that would be a customer if case and leading zeros were ignored.
  `folded` is an id in lower case and without those zeros.

The queries read one row for each id in any table. `kept` says whether the results include that id.
The columns `rows0`, `rows1` and so on count its rows in each table, and a variable named `rows`
holds one of those column names.
"""

from collections.abc import Collection, Iterator, Mapping

from pyspark.sql import DataFrame, Row

from churn_etl.anomalies.findings import Anomaly
from churn_etl.dataset import Dataset
from churn_etl.schema import ID
from churn_etl.sql import aggregate, array, count_where, replaced, select, sum_where, where

#: [checks] `unmatched` | A placeholder id has more rows than the average customer. The placeholders
#: are `0`, {code(_WORDS_FOR_NOBODY)}. If an id `1` exists, `0` needs over twice the busiest
#: customer's rows
_WORDS_FOR_NOBODY = (
    *("-1", "-", "\N{EN DASH}", "\N{EM DASH}", "?", "none", "guest", "unknown", "anonymous"),
    # The last is what Salesforce exports for an empty reference, such as a parent.
    *("undefined", "deleted", "000000000000000aaa"),
)
#: [checks] `unmatched` | None of a table's ids matches a customer, or over {_MANY_MORE:.0%} more
#: would match if case and leading zeros were ignored
_MANY_MORE = 0.05


def unmatched(data: Dataset) -> Iterator[Anomaly]:
    """Yields the findings about ids. Runs a job, and up to two more if some match no customer."""
    tables = {name: f"rows{at}" for at, name in enumerate(data.row_counts)}
    counts = {tables[name]: f"coalesce({column}, 0)" for name, column in data.row_counts.items()}
    digits = replaced(ID, "^[0-]+")
    columns = {
        "is_customer": f"{counts[tables[data.main_table]]} > 0",
        "folded": f"lower({replaced(ID, '^0+')})",
        "is_nobody": f"{digits} = '' OR array_contains({array(_WORDS_FOR_NOBODY)}, lower({ID}))",
        "is_one": f"{digits} = '1' AND {ID} != '-1'",
    }
    ids = select(data.everyone.where(f"{ID} IS NOT NULL"), columns | counts, keep=[ID, "kept"])
    found = _tally(ids, tables.values())
    # The tables that have both customers and strangers. Only these can have near misses.
    partly = {n: r for n, r in tables.items() if found[f"{r}_strangers"] and found[f"{r}_matched"]}
    near = _near_misses(ids, partly, data.attribute_tables) if partly else {}
    for name, rows in tables.items():
        column, matched = data.id_columns.get(name, ID), found[f"{rows}_matched"]
        remedy = (
            f"If they are the same customers, spell {column} alike in both tables, or name the"
            " column that holds the same ids."
        )
        if found[f"{rows}_strangers"] and not matched:
            yield Anomaly(
                "unmatched",
                f"{name}: none of its {found[f'{rows}_strangers']:,} id(s), such as"
                f" {found[f'{rows}_stranger']!r}, matches a customer of {data.main_table}, such as"
                f" {found.customer!r}. {remedy}",
                (name, "no id matches"),
            )
        elif name in near and near[name].ids > _MANY_MORE * matched:
            yield Anomaly(
                "unmatched",
                f"{name}: {matched:,} id(s) match a customer of {data.main_table}, and"
                f" {near[name].ids:,} more, such as {near[name].example!r}, would if case and"
                f" leading zeros were ignored. {remedy}",
                (name, "ids nearly match"),
                size=near[name].ids / matched,
            )
        if _is_placeholder(found, rows):
            yield Anomaly(
                "unmatched",
                f"{name}: {found[f'{rows}_nobodys']:,} rows have the {column}"
                f" {found[f'{rows}_nobody']!r}, and would count as one customer. If that id"
                " stands for many people, name a column that tells them apart, or leave those rows"
                " out with the table's `where` key.",
                (name, f"the id {found[f'{rows}_nobody']}"),
            )


def _tally(ids: DataFrame, tables: Collection[str]) -> Row:
    """Returns one row of totals about the ids. `tables` are the columns `rows0`, `rows1` and so on.

    For each table, `..._matched` and `..._strangers` count ids, and `..._nobodys` counts the rows
    of its busiest nobody. If those suggest a finding, a second query adds example ids, the
    `..._most` and `..._mean` rows of a real id, and `ones`, the number of ids that read as the
    number 1. The first query leaves them out because aggregating text is slow.
    """
    counts: dict[str, str] = {}
    examples = {"customer": f"min({where('is_customer', ID)})", "ones": count_where("is_one")}
    for rows in tables:
        stranger, nobody = f"{rows} > 0 AND NOT is_customer", f"kept AND is_nobody AND {rows} > 0"
        counts |= {
            f"{rows}_matched": count_where(f"{rows} > 0 AND is_customer"),
            f"{rows}_strangers": count_where(stranger),
            f"{rows}_nobodys": f"max({where(nobody, rows)})",
        }
        examples |= {
            f"{rows}_stranger": f"min({where(stranger, ID)})",
            f"{rows}_nobody": f"max_by({ID}, {where(nobody, rows)})",
            f"{rows}_most": f"max({where('NOT is_nobody', rows)})",
            f"{rows}_mean": f"avg({where(f'NOT is_nobody AND {rows} > 0', rows)})",
        }
    found = select(ids, counts).collect()[0]
    if not any(
        found[f"{rows}_nobodys"] or (found[f"{rows}_strangers"] and not found[f"{rows}_matched"])
        for rows in tables
    ):
        return found
    return select(ids, counts | examples).collect()[0]


def _is_placeholder(found: Row, rows: str) -> bool:
    """Returns whether the table's busiest nobody has too many rows to be one real customer.

    `found` is the result of `_tally`. "Too many" is more than the mean of the real ids.
    """
    if not (count := found[f"{rows}_nobodys"]):
        return False
    # If there is an id 1, then 0 may be a real customer too. To count as a placeholder, it must
    # then have at least 3 more than twice the rows of the busiest real id.
    if found.ones and found[f"{rows}_nobody"].startswith("0"):
        return bool(count >= 2 * (found[f"{rows}_most"] or 0) + 3)
    return bool(count > (found[f"{rows}_mean"] or 1))


def _near_misses(
    ids: DataFrame, tables: Mapping[str, str], complete: frozenset[str]
) -> dict[str, Row]:
    """Returns, for each table, the number of near misses (`ids`) and one `example`. Runs a job.

    `tables` maps each table's name to its column of row counts. `complete` names the tables that
    describe customers and may list prospects too.
    """
    # For each `folded` id, `..._own` counts the table's rows under a customer's own spelling, and
    # `..._near` counts the strangers. `..._any` then sums all near misses, and `..._only` those
    # whose customer has no row of their own in the table.
    spellings = {"customers": count_where("is_customer")}
    measures = {"twins": count_where("customers > 1")}
    for rows in tables.values():
        stranger = f"{rows} > 0 AND NOT is_customer"
        spellings |= {
            f"{rows}_own": sum_where("is_customer", rows),
            f"{rows}_near": count_where(stranger),
            f"{rows}_example": f"min({where(stranger, ID)})",
        }
        measures |= {
            f"{rows}_any": sum_where("customers > 0", f"{rows}_near"),
            f"{rows}_only": sum_where(f"customers > 0 AND {rows}_own = 0", f"{rows}_near"),
            f"{rows}_example": f"min({where('customers > 0', f'{rows}_example')})",
        }
    found = select(aggregate(ids, ["folded"], spellings), measures).collect()[0]
    # Salesforce's ids can differ by case alone. So if two customers have the same `folded` id
    # (`twins`), or the table may list prospects, a near miss counts only if the table has no row
    # under that customer's own spelling.
    return {
        name: Row(
            ids=found[f"{rows}_only" if found.twins or name in complete else f"{rows}_any"],
            example=found[f"{rows}_example"],
        )
        for name, rows in tables.items()
    }
