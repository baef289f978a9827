"""How the columns of a large table, or the keys of a JSON file, are declared for the reference.

`python -m tools.reference` writes docs/reference/outputs.md from them, and tests compare them with
what runs write. A small table's columns are the fields of its record instead.

A *role* is a key of churn.toml that says what a column means, as in `owner = "manager"`.
"""

from typing import NamedTuple

from churn_etl.schema import ID


class Column(NamedTuple):
    # `<attribute>` in a name stands for each of the user's attributes.
    name: str
    # string, boolean, integer, decimal, double or date; for JSON, also list or object. An attribute
    # has "any".
    type: str
    # A sentence or two of Markdown.
    meaning: str


CUSTOMER = Column(ID, "string", "The customer's id.")
MONTH = Column("month", "date", "The month's first day.")
# Some tables always have a customer's name and owner, and others only with those roles.
NAME_AND_OWNER = (
    Column("name", "string", "The role `name` of `[customers]`. Null without that role."),
    Column("owner", "string", "The role `owner` of `[customers]`. Null without that role."),
)
NAME_AND_OWNER_IF_GIVEN = (
    Column("name", "string", "The role `name` of `[customers]`. Written only with that role."),
    Column("owner", "string", "The role `owner` of `[customers]`. Written only with that role."),
)
RENEWS_ON = Column(
    "renews_on",
    "date",
    "The first day after the as-of date on which any of the customer's rows is due for"
    " renewal. Null if none is, as for monthly plans.",
)
KNOWN_END = Column(
    "known_end",
    "date",
    "The first day without service, if one after the as-of date is on record. It includes"
    " `grace_days`, unless the row has a `notice`.",
)
