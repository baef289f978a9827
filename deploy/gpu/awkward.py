"""Small inputs on which a GPU's readers and casts are known to differ from Spark's own."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import duckdb

from deploy.local import AS_OF

_ODD_ID = r"""['a"b', 'a\b', 'a\"b', 'a,b', 'é😀', '00', 'NULL ', 'a''b'][i % 8 + 1] || i"""
_BAD_EVENTS = """
    UNION ALL VALUES (NULL, 'Charge', 1, DATE '2025-01-01'), ('x', 'Bonus', 1, DATE '2025-01-01'),
        ('y', 'Charge', NULL, DATE '2025-01-01'), ('z', 'Charge', 1, NULL)"""
_CONFIG = """
time_zone = "America/Los_Angeles"
grace_days = 3
currency = "USD"
rates = { EUR = 1.085 }

[subscriptions]
path = "subscriptions.csv"
customer = "id"
start = "opened"
end = "closed"
amount = "price"
months = "term"
currency = "currency"
attributes = ["plan"]
decimal_mark = "point"

[events.logins]
path = "logins.csv"
customer = "id"
date = "seen"
measures = ["minutes"]
decimal_mark = "point"
"""
_TRIALS_CONFIG = """
[subscriptions]
path = "subscriptions.parquet"
customer = "id"
start = "opened"
end = "closed"
trial_end = "free_until"
amount = "price"
"""
# Most rows have no end, so the comparison of a trial's end with it is null.
_TRIALS = """
    SELECT id, opened, CAST(closed AS TIMESTAMPTZ) AS closed, price,
        CAST(opened + 30 + TIME '23:59:59' AS TIMESTAMPTZ) AS free_until
    FROM customers"""


@dataclass(frozen=True)
class Variant:
    """Each field but the last two is DuckDB's SQL, over a customer's number `i`."""

    id: str = "'C' || i"
    price: str = "CAST(20 + i AS DECIMAL(10, 2))"
    born: str = "DATE '1955-03-01' + i * 90"
    more_events: str = ""
    kind: str = "parquet"
    writer_options: str = ""


VARIANTS = {
    "rejects": Variant(more_events=_BAD_EVENTS),
    "half-cents": Variant(price="CAST(i || '.005' AS DOUBLE)"),
    "odd-ids": Variant(id=_ODD_ID),
    "old-dates": Variant(born="IF(i % 9 = 0, DATE '1500-03-01', DATE '1901-01-01') + i"),
    "lz4": Variant(writer_options="(COMPRESSION lz4)"),
    "csv": Variant(id=_ODD_ID, price="i + 0.005", more_events=_BAD_EVENTS, kind="csv"),
    "json": Variant(id=_ODD_ID, kind="json"),
}


def write_awkward_inputs(folder: Path) -> dict[str, list[str]]:
    """For each case, the flags that read it."""
    flags = {}
    for name, variant in VARIANTS.items():
        _write(folder / name, variant, dict(_five_tables(variant)))
        flags[name] = [f"--input-prefix={folder / name}/", f"--input-kind={variant.kind}"]
    own_tables = {
        "churn-toml-csv": (VARIANTS["csv"], dict(_own_tables()), _CONFIG),
        "churn-toml-trials": (Variant(), {"subscriptions": _TRIALS}, _TRIALS_CONFIG),
    }
    for name, (variant, queries, config) in own_tables.items():
        _write(folder / name, variant, queries)
        (folder / name / "churn.toml").write_text(config, encoding="utf-8")
        flags[name] = [f"--config={folder / name / 'churn.toml'}", f"--as-of={AS_OF}"]
    flags["csv"].append("--decimal-mark=point")
    return {name: [*source, "--max-reject-rate=0.5"] for name, source in flags.items()}


def _write(folder: Path, variant: Variant, queries: dict[str, str]) -> None:
    folder.mkdir(parents=True)
    with duckdb.connect() as db:
        db.sql(f"""
            SET TimeZone = 'UTC';
            CREATE TABLE customers AS
            SELECT i, {variant.id} AS id, {variant.price} AS price, {variant.born} AS born,
                DATE '2023-01-05' + i * 9 AS opened,
                IF(i % 3 = 0 AND i < 100, opened + 100 + i, NULL) AS closed
            FROM (SELECT CAST(range AS INTEGER) AS i FROM range(1, 121));
            CREATE TABLE months AS
            SELECT *, CAST(opened + to_months(CAST(range AS INTEGER)) AS DATE) AS day
            FROM customers, range(36) WHERE day < coalesce(closed, DATE '{AS_OF}')""")
        for name, query in queries.items():
            file = str(folder / f"{name}.{variant.kind}").replace("'", "''")
            db.sql(f"COPY ({query}) TO '{file}' {variant.writer_options}")


def _five_tables(variant: Variant) -> Iterator[tuple[str, str]]:
    events = f"""
        SELECT id AS customerID, 'Charge' AS kind, price AS value, day AS date FROM months
        UNION ALL SELECT id, 'AccountCreation', 0, opened FROM customers
        UNION ALL SELECT id, 'AccountTermination', 0, closed FROM customers WHERE closed IS NOT NULL
        {variant.more_events}"""
    meta = f"""
        SELECT id AS customerID, born AS dateOfBirth, 'Female' AS gender, 'No' AS Partner,
            'No' AS Dependents, price AS MonthlyCharges, TIMESTAMP '{AS_OF} 23:30:00' AS now
        FROM customers"""
    feature = "SELECT id AS customerID, '{}' AS feature, '{}' AS value FROM customers".format
    account = (feature("Contract", "One year"), feature("PaymentMethod", "Mailed check"))
    yield "billing_events", events
    yield "customer_meta", meta
    yield "customer_phone_features", feature("PhoneService", "Yes")
    yield "customer_internet_features", feature("InternetService", "DSL")
    yield "customer_account_features", " UNION ALL ".join(account)


def _own_tables() -> Iterator[tuple[str, str]]:
    subscriptions = """
        SELECT id, opened, closed, IF(i = 7, -1, price) AS price,
            IF(i % 4 = 0, 'annual', 'monthly') AS term, IF(i % 5 = 0, 'eur', 'usd') AS currency,
            IF(i % 2 = 0, 'Team "Plus"', 'Größe') AS plan
        FROM customers"""
    yield "subscriptions", subscriptions
    yield "logins", "SELECT id, day || 'T06:30:00Z' AS seen, i / 8 AS minutes FROM months"
