"""What a churn.toml says, as frozen records, and the declaration of each of its keys.

`Business` is the whole file. A source is a section that describes one table of the business, such
as [subscriptions]. Its `TableLocation` says where the rows are, and its roles say what the columns
mean: `start = "signed_up"` gives the role `start` to the column signed_up.

To add a key, add a field with a `Setting` (see settings.py), or an entry in `_ROLES`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Annotated

from churn_etl.config import key_types
from churn_etl.config.acceptance import Acceptance, parse_acceptance
from churn_etl.config.addresses import ADDRESS, Address
from churn_etl.config.as_of import AS_OF, AsOf
from churn_etl.config.key_types import MAX_DAYS, ROLE
from churn_etl.config.key_types import Role as Role
from churn_etl.config.key_types import Sql as Sql
from churn_etl.config.settings import Setting, settings_of
from churn_etl.config.spelling import SPELLING_KEYS, TIME_ZONE, Spelling
from churn_etl.config.values import SWITCH, ValueType, list_of, one_of, share, whole_number

DEFAULT_DISCOUNT_RATE = 0.1

# The kinds of source, and what one row of each is. A file may have many [events.NAME] sections.
SOURCE_KINDS = {
    "subscriptions": "A subscription, or one period of it",
    "customers": "A customer",
    "charges": "A payment; a refund is negative",
    "events": "A login, a ticket, a day's usage",
    "reconcile": (
        "[Another system's MRR](../guides/month-end.md#another-systems-figures) for a customer"
    ),
    "exchange_rates": "What one unit of a currency was worth, from a date on",
}
SUBSCRIPTIONS, CUSTOMERS, CHARGES, EVENTS, RECONCILE, EXCHANGE_RATES = SOURCE_KINDS
# What NAME may be in the headings [events.NAME] and [tables.NAME].
NAME_PATTERNS = {EVENTS: r"\w[\w -]*", "tables": r"[A-Za-z0-9_]+"}

_ROLES = {
    "customer": Setting(
        "The customer's id.",
        ROLE,
        example="account_id",
        sections=(SUBSCRIPTIONS, CUSTOMERS, CHARGES, EVENTS, RECONCILE),
        required=True,
    ),
    "start": Setting(
        "The first day of service.",
        ROLE,
        example="start_date",
        sections=(SUBSCRIPTIONS,),
        required=True,
    ),
    "date": Setting(
        "The day of the payment or the event, or the first day of the exchange rate.",
        ROLE,
        example="created_at",
        sections=(CHARGES, EVENTS, EXCHANGE_RATES),
        required=True,
    ),
    "amount": Setting(
        "The price of a subscription's term, or the sum of a payment.",
        ROLE,
        example="price",
        sections=(SUBSCRIPTIONS, CHARGES),
        required=True,
    ),
    "end": Setting(
        "The first day without service, or blank if there is none. It may be in the future, even"
        " `9999-12-31`. An end at 23:59:59 or 23:59 covers its day, unless another of"
        " the customer's rows starts in that second.",
        ROLE,
        example="end_date",
        sections=(SUBSCRIPTIONS,),
    ),
    "months": Setting(
        "How many months `amount` pays for. Give a number, or a role whose values are"
        " [terms](bad-input.md#values) such as `3`, `annual` or `P1M`.",
        key_types.ROLE_OR_NUMBER,
        example=12,
        default_text="1",
        sections=(SUBSCRIPTIONS,),
    ),
    "product": Setting(
        "What the row sells, for [`product_mrr`](outputs.md#product_mrr). A customer"
        " may hold several products at once.",
        ROLE,
        example="product_name",
        sections=(SUBSCRIPTIONS,),
    ),
    "quantity": Setting(
        "The row's seats or units. A blank means 1. `amount` is still the total for the row. Free"
        " rows and discounts have no quantity. A negative row gives seats back only if it is a"
        " prorated credit, or if its quantity is negative too.",
        ROLE,
        example="seats",
        default_text="1",
        sections=(SUBSCRIPTIONS,),
    ),
    "currency": Setting(
        "The row's currency code, such as `EUR`.",
        ROLE,
        example="currency",
        sections=(SUBSCRIPTIONS, CHARGES, RECONCILE, EXCHANGE_RATES),
        required_in=(EXCHANGE_RATES,),
    ),
    "rate": Setting(
        "What one unit of the row's currency was worth in the currency of the results, for"
        " [`currency_mrr`](outputs.md#currency_mrr). Currencies that `rates` does not name are"
        " ignored. A missing, unreadable or contradictory rate stops the run, whatever"
        " `--max-reject-rate` says.",
        ROLE,
        example="usd_per_unit",
        sections=(EXCHANGE_RATES,),
        required=True,
    ),
    "id": Setting(
        "The row's id. Identical rows with one id count once, and different ones are rejected."
        " Without this role, every row counts.",
        ROLE,
        example="id",
        sections=(SUBSCRIPTIONS, CHARGES, EVENTS),
    ),
    "trial_end": Setting(
        "The row is free until this day. A time of 23:59:59 covers its day. A trial that ends when"
        " its row does has no paid day.",
        ROLE,
        example="trial_ends_at",
        sections=(SUBSCRIPTIONS,),
    ),
    "notice": Setting(
        "The day on which the customer cancelled. They leave on `end`, with no grace, or on this"
        " day if it is later. It puts them"
        " [on the list](../guides/call-list.md), and is never a feature.",
        ROLE,
        example="cancelled_at",
        sections=(SUBSCRIPTIONS,),
        needs="end",
    ),
    "reason": Setting(
        "Why the row ended, for [`churn_reasons`](outputs.md#churn_reasons). It is"
        " never a feature or a segment.",
        ROLE,
        example="cancel_reason",
        sections=(SUBSCRIPTIONS,),
    ),
    "renews": Setting(
        "The day on which the row's contract [comes"
        " due](../concepts/renewals.md#when-a-row-is-due), if its term is over a month. It is never"
        " a feature.",
        ROLE,
        example="next_billing_at",
        sections=(SUBSCRIPTIONS,),
    ),
    "proration": Setting(
        "True for an [invoice line](../getting-started/your-tables.md#invoice-lines) that charges"
        " or credits the rest"
        " of a period.",
        ROLE,
        example="is_prorated",
        sections=(SUBSCRIPTIONS,),
        needs="amount_covers",
    ),
    "ended": Setting(
        "The day on which the subscription stopped, if that cuts an invoice line short. The line is"
        " still priced for its whole period.",
        ROLE,
        example="ended_at",
        sections=(SUBSCRIPTIONS,),
        needs="amount_covers",
    ),
    "name": Setting(
        "The customer's name, shown beside their id in `customers`, the movements, the scores and"
        " the page.",
        ROLE,
        example="company",
        sections=(CUSTOMERS,),
    ),
    "owner": Setting(
        "Who looks after the customer. It is shown wherever `name` is, and is also a segment.",
        ROLE,
        example="account_manager",
        sections=(CUSTOMERS,),
    ),
    "parent": Setting(
        "The id of the customer [under whom this one counts](../concepts/products.md#parents): a"
        " parent company, or the survivor of a merger. A blank, or the customer's own id, means"
        " none. A parent may have a parent, but a cycle stops the run, and a parent without a row"
        " gets a warning. A rejected subscription or charge leaves out the whole group.",
        ROLE,
        example="parent_account_id",
        sections=(CUSTOMERS,),
    ),
    "mrr": Setting(
        "The other system's MRR. A blank means 0, and a customer's rows of one month add up. With"
        " the role `currency`, it is converted at `rates`.",
        ROLE,
        example="mrr",
        sections=(RECONCILE,),
        required=True,
    ),
    "month": Setting(
        "The month that closes with this MRR: `2026-11`, `Nov 2026` or any date in it. The month of"
        " the as-of date closes on that date, and later months are not compared.",
        ROLE,
        example="month",
        default_text="the as-of date",
        sections=(RECONCILE,),
    ),
}
ROLES = {name: replace(role, name=name) for name, role in _ROLES.items()}


@dataclass(frozen=True)
class TableLocation:
    """Where a table's rows are, and how to read them.

    It has one of: a `path`; a catalog's `table`; `sql`; a `database` with its `table` or `query`;
    or `format` and `options` for a connector such as JDBC.
    """

    # The section's heading, for messages: "subscriptions", "events.tickets", "tables.usage".
    key: str
    # By the time that it is stored here, the path is absolute or a URI.
    path: Annotated[
        str | None,
        Setting(
            "A file, folder, pattern or URI. A relative path starts at the folder of `churn.toml`."
            " Write `/` on Windows too.",
            key_types.PATH,
            example="exports/subscriptions.csv",
        ),
    ] = None
    database: Annotated[
        Address | None,
        Setting(
            "[A database](../guides/warehouse.md): a PostgreSQL URL, or the path of a DuckDB or"
            " SQLite file. It needs `table` or `query`. `${NAME}` is read from the environment."
            " A DuckDB view that needs an extension works only if you have installed it.",
            ADDRESS,
            example="postgresql://reporting@db.example/shop",
        ),
    ] = None
    table: Annotated[
        str | None,
        Setting(
            "A table or view in the `database`, or else in Spark's catalog. In a database it needs"
            " no quotes, and its case matters only if two names differ in nothing else.",
            key_types.LITERAL_TEXT,
            example="billing.payments",
        ),
    ] = None
    query: Annotated[
        str | None,
        Setting(
            "A query that the `database` runs, in its own dialect of SQL. PostgreSQL and DuckDB run"
            " it in the business's `time_zone`.",
            key_types.LITERAL_TEXT,
            example="SELECT * FROM payments WHERE NOT is_test",
            needs="database",
        ),
    ] = None
    sql: Annotated[
        str | None,
        Setting(
            "A query over the tables declared as `[tables.NAME]`. Those sections take the keys"
            " that say where rows are, and no roles. They take `types`, `date_order`,"
            " `decimal_mark` and `time_zone` from this section, unless they have their own.",
            key_types.LITERAL_TEXT,
            example="SELECT * FROM usage",
        ),
    ] = None
    format: Annotated[
        str | None,
        Setting(
            "The format, where neither the file's extension nor a table's marker shows it: `csv`,"
            " `json`, `parquet`, `orc`, `xlsx`, `delta`, `iceberg` or `jdbc`."
            " [JDBC](../clusters/lakehouse.md#jdbc) takes `options` in place of `path`.",
            key_types.FORMAT,
            example="csv",
            default_text="detected",
        ),
    ] = None
    # These hold the values of environment variables, such as passwords, so repr leaves them out.
    options: Annotated[
        Mapping[str, str],
        Setting(
            "Options for the reader. `${NAME}` in a value is read from the driver's environment,"
            " and is never shown.",
            key_types.READER_OPTIONS,
            example={"sep": ";"},
        ),
    ] = field(default_factory=dict, repr=False)
    where: Annotated[
        str | None,
        Setting(
            "A condition that rows must meet. It applies after `sql`, and before the roles'"
            " expressions and any check, so the rows that it drops are not rejects.",
            key_types.LITERAL_TEXT,
            example="status = 'paid'",
        ),
    ] = None
    spelling: Spelling = field(default_factory=Spelling)
    types: Annotated[
        Mapping[str, str],
        Setting(
            "[The type of each column](../getting-started/your-tables.md#the-types-of-columns)"
            " that you name, whatever its cells look like. A cell of another type stops the run. A"
            " role such as `start` or `amount` still reads its column as a date or an amount.",
            key_types.COLUMN_TYPES,
            example={"sku": "text"},
            default_text="detected",
        ),
    ] = field(default_factory=dict)


# The keys that every source, and every [tables.NAME] section, takes.
PLACE_KEYS = settings_of(TableLocation) | SPELLING_KEYS


@dataclass(frozen=True)
class SourceConfig:
    """One source: a table of the business, as a section such as [subscriptions] declares it."""

    place: TableLocation
    # The column or expression that the user gave for each role, such as "customer" or "start".
    roles: Mapping[str, Role]
    attributes: Annotated[
        Sequence[str],
        Setting(
            "Columns for the customer table, segments and survival curves. One that [is a"
            " number](bad-input.md#values) stays out of cubes, segments and curves. One that is"
            " different for 80% of 20 customers or more, such as a name, or that has over 10,000"
            " values, is only shown in `customers`. So is one that gives away who left: leavers"
            " have a value ten times as often as others, or it sets 30 leavers or more apart. A"
            " name that another column has, such as `mrr`, is refused.",
            key_types.COLUMN_NAMES,
            example=["plan_tier", "country"],
            sections=(SUBSCRIPTIONS, CUSTOMERS),
        ),
    ] = ()
    measures: Annotated[
        Sequence[str],
        Setting(
            "Numeric columns to sum and average over each window. They are not rounded, and a lone"
            " `-` is not a valid value.",
            key_types.COLUMN_NAMES,
            example=["requests"],
            sections=(EVENTS,),
        ),
    ] = ()
    windows: Annotated[
        Sequence[int],
        Setting(
            "The numbers of days before a cutoff over which events are counted.",
            key_types.WINDOWS_IN_DAYS,
            example=[7, 30, 90],
            sections=(EVENTS,),
        ),
    ] = (7, 30, 90)
    end_inclusive: Annotated[
        bool,
        Setting(
            "Set it to `true` if `end` is the last day with service.",
            SWITCH,
            sections=(SUBSCRIPTIONS,),
            needs="end",
        ),
    ] = False
    # None means that rows add up too, but the run stops if they look as if they should not.
    overlapping: Annotated[
        str | None,
        Setting(
            "What a customer's overlapping rows mean. With `add` they add up. With `replace`, a"
            " row ends on the day that the next one of the same account and `product` starts,"
            " unless that one covers no day. Of two that start together, the one with the later"
            " end counts, and their amounts must agree. So if Pro replaces Basic, make the plan an"
            " attribute and not the product. A cancellation needs a row for each product that it"
            " ends; one without a product is rejected, unless the account has such paid rows too.",
            one_of("add", "replace"),
            example="replace",
            default_text="rows add up",
            sections=(SUBSCRIPTIONS,),
        ),
    ] = None
    covers_period: Annotated[
        bool,
        Setting(
            "Says that `amount` pays for `start` to `end`, as an [invoice"
            " line](../getting-started/your-tables.md#invoice-lines) does. It takes the place of"
            " `months`.",
            key_types.PERIOD,
            example="period",
            name="amount_covers",
            sections=(SUBSCRIPTIONS,),
            needs="end",
        ),
    ] = False
    involuntary: Annotated[
        Sequence[str],
        Setting(
            "The values of `reason` that mean a failed payment.",
            key_types.REASONS,
            example=["payment_failed"],
            sections=(SUBSCRIPTIONS,),
            needs="reason",
        ),
    ] = ()


def keys_for(kind: str, settings: Mapping[str, Setting]) -> dict[str, Setting]:
    """Returns those of the settings that a kind of source, such as "charges", takes.

    A setting whose `required_in` names this kind is returned with `required` set.
    """
    return {
        name: replace(setting, required=True) if kind in setting.required_in else setting
        for name, setting in settings.items()
        if kind in setting.sections
    }


@dataclass(frozen=True)
class Business:
    """A whole churn.toml. Its settings are the keys at the top, above every section."""

    # The churn.toml's own absolute path or URI.
    path: str
    time_zone: Annotated[
        str,
        Setting(
            "The time zone in which a timestamp with an offset is turned into a date.",
            TIME_ZONE,
            example="Europe/Berlin",
        ),
    ] = "UTC"
    as_of: Annotated[
        AsOf | None,
        Setting(
            "The last day that the tables cover: `yesterday`, `today` or a date up to tomorrow. A"
            " fixed date goes stale, so the run warns if the data goes over a week past it, or"
            " completes another month. If `init` of release 2.0.0 wrote the line, the run stops"
            " instead: delete the line, or pass `--as-of`.",
            AS_OF,
            example="2025-12-31",
            default_text="[from the tables](../concepts/as-of.md)",
        ),
    ] = None
    accept: Annotated[
        Sequence[Acceptance],
        Setting(
            "[Findings about the data](../guides/nightly.md#accepting-a-finding) that should not"
            " stop the run, as their messages name them. It also takes the broader values of"
            " `--accept`.",
            list_of(ValueType(convert=parse_acceptance)),
            example=["gap:2025-06:f3a9c1"],
        ),
    ] = ()
    grace_days: Annotated[
        int,
        Setting(
            "A gap of up to this many days between subscriptions does not count as leaving, unless"
            " the row has a `notice`. It applies only with `[subscriptions]`.",
            whole_number(0, MAX_DAYS),
            example=30,
        ),
    ] = 0
    silence_days: Annotated[
        int | None,
        Setting(
            "The days for which a charge keeps a customer active, including its own day. It"
            " applies only without `[subscriptions]`.",
            whole_number(1, MAX_DAYS),
            example=45,
        ),
    ] = None
    discount_rate: Annotated[
        float,
        Setting(
            "The yearly discount rate for [lifetime value](../concepts/forecast.md).",
            share(),
            example=0.1,
        ),
    ] = DEFAULT_DISCOUNT_RATE
    fiscal_year_start: Annotated[
        int | None,
        Setting(
            "The number of the month in which [the fiscal"
            " year](../concepts/products.md#the-fiscal-year) begins.",
            whole_number(1, 12),
            example=2,
            default_text="1",
        ),
    ] = None
    # Currency codes are stored in capitals, here and in `rates`.
    currency: Annotated[
        str | None,
        Setting(
            "The currency of the results. It is needed if a source has a `currency` role. [Amounts"
            " in another currency](bad-input.md#currencies) stop the run unless it has a rate.",
            key_types.CURRENCY,
            example="USD",
        ),
    ] = None
    rates: Annotated[
        Mapping[str, Fraction],
        Setting(
            "What one unit of each other currency is worth in the currency of the results, for all"
            " dates.",
            key_types.RATES,
            example={"EUR": 1.08},
        ),
    ] = field(default_factory=dict)
    subscriptions: SourceConfig | None = None
    customers: SourceConfig | None = None
    charges: SourceConfig | None = None
    exchange_rates: SourceConfig | None = None
    reconcile: SourceConfig | None = None
    events: Mapping[str, SourceConfig] = field(default_factory=dict)
    # The [tables.NAME] sections, which a source's `sql` may select from.
    tables: Mapping[str, TableLocation] = field(default_factory=dict)
    # Databases' passwords, and values that came from environment variables. Messages must hide
    # them.
    secrets: Sequence[str] = field(default=(), repr=False)

    @property
    def sources(self) -> list[SourceConfig]:
        """Every source that the file declares."""
        single = (self.subscriptions, self.customers, self.charges, self.reconcile)
        return [*filter(None, (*single, self.exchange_rates)), *self.events.values()]

    @property
    def places(self) -> list[TableLocation]:
        """The `TableLocation` of each source and of each [tables.NAME]."""
        return [*(source.place for source in self.sources), *self.tables.values()]

    @property
    def sql_texts(self) -> list[str]:
        """Every query, condition and expression in the file that the engine runs."""
        roles = (role for source in self.sources for role in source.roles.values())
        texts = [role.text for role in roles if isinstance(role, Sql)]
        return texts + [text for each in self.places for text in (each.sql, each.where) if text]

    @property
    def has_sql(self) -> bool:
        """Whether a source is read through SQL, which runs in the business's time zone.

        That is so if it has `sql`, `where` or `types`, or gives a role as an expression or a
        number.
        """
        return any(
            source.place.sql
            or source.place.where
            or source.place.types
            or Sql in map(type, source.roles.values())
            for source in self.sources
        )
