"""Applies the role `parent`: an account's rows count under the customer at the top of its chain.

If Cedar UK has the parent Cedar Europe, whose parent is Cedar, all three are the one customer
Cedar. An **account** is an id as the sources have it. A **link** is a row of `account` and `top`.
An account that has no parent, or is its own, has no link.
"""

from pyspark.sql import DataFrame

from churn_etl.checks.rejects import CheckedTable
from churn_etl.checks.rules import any_broken
from churn_etl.engine.cache import Cache
from churn_etl.errors import ChurnError
from churn_etl.schema import ID
from churn_etl.sql import aggregate, literal, select, where

_MOST_STEPS_SHOWN = 10
# Up to this many links are sent to every task, which spares the event logs a shuffle.
_MOST_BROADCAST = 1_000_000


def top_parents(customers: CheckedTable, cache: Cache) -> DataFrame:
    """Returns the link from each account to the top of its chain. Raises if there is a cycle.

    Each round replaces a link's `top` with that one's own, so chains of n take log2(n) rounds.
    """
    sound = f"NOT is_repeat AND NOT {any_broken(customers.rules)}"
    children = customers.rows.where(f"parent != {ID} AND {sound}")
    links = direct = cache.checkpoint(select(children, {"account": ID, "top": "parent"}))
    measures = {
        "links": "count(1)",
        "unfinished": "count(higher)",
        "example": f"min({where('higher IS NOT NULL', 'top')})",
    }
    unfinished = 0
    while True:
        joined = links.join(select(links, {"top": "account", "higher": "top"}), "top", "left")
        found = aggregate(joined, [], measures).collect()[0]
        if not found.unfinished:
            return links.hint("broadcast") if found.links <= _MOST_BROADCAST else links
        # Every round finishes some links, unless all that are left lead into a cycle.
        if found.unfinished == unfinished:
            raise _cycle_error(direct, found.example)
        unfinished = found.unfinished
        links = cache.checkpoint(select(joined, {"top": "coalesce(higher, top)"}, keep=["account"]))


def _cycle_error(direct: DataFrame, account: str) -> ChurnError:
    """Returns the error that shows the chain of parents from an account that leads into a cycle.

    In `direct`, each account's `top` is its immediate parent. Runs a query for each step shown.
    """
    chain = [account]
    while chain[-1] not in chain[:-1] and len(chain) <= _MOST_STEPS_SHOWN:
        chain.append(direct.where(f"account = {literal(chain[-1])}").collect()[0].top)
    shown = [*map(repr, chain), *["..."] * (chain[-1] not in chain[:-1])]
    return ChurnError(
        f"customers: the parents form a cycle: {' -> '.join(shown)}.\n"
        "Leave parent blank for the customer at the top."
    )


def under_parents(rows: DataFrame, links: DataFrame) -> DataFrame:
    """Returns the rows with the top parent as their customer, and their own id as `account`."""
    joined = rows.withColumnRenamed(ID, "account").join(links, "account", "left")
    others = [name for name in rows.columns if name != ID]
    return select(joined, {ID: "coalesce(top, account)"}, keep=["account", *others])


def undescribed_warning(parents: DataFrame, count: int, accounts: str) -> str:
    """Returns the warning about `count` parents that have no row of their own. Runs a query.

    `parents` has a row for each, and its column named by `accounts` counts the rows of [customers]
    under it. The warning names the parent with the most, which may be a placeholder for "no
    parent".
    """
    largest = parents.orderBy(parents[accounts].desc(), ID).select(ID, accounts).limit(1)
    parent, children = largest.collect()[0]
    return (
        f"customers: {count:,} parent(s) have no row of their own, and so no name or attributes."
        f" {children:,} account(s) count as the one customer {parent!r}. If that value means"
        " no parent, make it blank."
    )
