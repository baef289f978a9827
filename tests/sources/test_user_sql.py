"""The user's SQL sees numbers and dates, however the file spells them."""

import json

import pytest

from churn_etl import ChurnError

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("interpreted")]

HEADER = "id,start,stop,price\n"
DAY = "2025-01-31"
PRICES = f'{HEADER}a,{DAY},,0.99\nb,{DAY},,"$1,200.00"\nc,{DAY},,0\n'
WEST = 'time_zone = "America/Los_Angeles"'
PARSE_UTC = "start.sql = \"to_timestamp(start_utc, 'd/M/yyyy H:mm')\""
FORMAT = "start.sql = \"date_format(start, 'yyyy-MM-dd HH:mm')\""
LOG = (
    'sql = "SELECT *, lead(start) OVER (PARTITION BY id ORDER BY start) AS next FROM t"',
    'end = "next"',
)


def cents(rows):
    return {row[0]: row[3] for row in rows}


@pytest.mark.parametrize(
    "line",
    [
        'where = "0 < price"',
        'sql = "SELECT * FROM (SELECT *, price AS p FROM t) AS u WHERE coalesce(p, 0) > 0"',
        'sql = "SELECT id, start, stop, sum(price) AS price FROM t WHERE price != 0'
        ' GROUP BY 1, 2, 3"',
    ],
)
def test_numbers(subscriptions, line):
    assert cents(subscriptions(PRICES, line)) == {"a": 99, "b": 120000}


def test_an_expression_follows_the_decimal_mark(subscriptions):
    text = f"id;start;stop;price;seats\na;{DAY};;1.200;3\n"
    lines = 'amount.sql = "price * seats"', 'decimal_mark = "comma"'
    assert cents(subscriptions(text, *lines)) == {"a": 360000}


def test_text_within_a_json_object(subscriptions, tmp_path):
    records = ({"id": p, "start": DAY, "stop": "", "plan": {"price": p}} for p in ("0.5", "0"))
    (tmp_path / "a.json").write_text("\n".join(map(json.dumps, records)))
    lines = 'path = "a.json"', 'where = "plan.price > 0"', 'amount.sql = "plan.price"'
    assert cents(subscriptions("", *lines)) == {"0.5": 50}


def test_times_are_put_in_order(subscriptions):
    text = f"{HEADER}007,10/2/2025 9:00 AM,,3\n007,9/30/2025 1:00 PM,,2\n007,9/30/2025 2:00 AM,,1\n"
    assert subscriptions(text, *LOG) == [
        ("007", "2025-09-30", "2025-09-30", 100),
        ("007", "2025-09-30", "2025-10-02", 200),
        ("007", "2025-10-02", None, 300),
    ]


def test_one_address_in_two_cases_is_one_partition(subscriptions):
    text = f"{HEADER}jo@example.com,2025-01-01,,1\nJo@Example.com,{DAY},,2\n"
    assert [row[2] for row in subscriptions(text, *LOG)] == [DAY, None]


@pytest.mark.parametrize("condition", ["start >= '2026-01-01'", "id <> 'b'"])
@pytest.mark.parametrize(
    "roles", [[], ['start.sql = "date_add(start, 0)"', 'amount.sql = "price * 1"']], ids=range(2)
)
def test_rows_that_where_drops_still_settle_the_spelling(subscriptions, condition, roles):
    text = f'{HEADER}a,03/02/2026,,1.200\nb,25/01/2020,,"2,5"\n'
    found = subscriptions(text, f'where = "{condition}"', *roles)
    assert found == [("a", "2026-02-03", None, 120000)]


def test_where_does_not_give_a_file_the_order_of_another(subscriptions):
    text = f"{HEADER}a,03/02/2026,,1\nb,25/01/2020,,1\n"
    other = f"{HEADER}c,01/25/2026,,1\n".replace(",", ";")
    found = subscriptions(text, 'path = "*.csv"', "where = \"start >= '2026-01-01'\"", u=other)
    assert [row[1] for row in found] == ["2026-02-03", "2026-01-25"]


def test_where_does_not_give_a_column_the_order_of_another(subscriptions):
    text = f"{HEADER}a,03/02/2026,12/25/2026,1\nb,25/01/2020,,1\n"
    with pytest.raises(ChurnError, match="other columns or files use both"):
        subscriptions(text, "where = \"start >= '2026-01-01'\"")


def test_rows_that_where_drops_settle_no_text_that_sql_rewrites(subscriptions):
    text = f'{HEADER}a,{DAY},,"1,200"\nb,{DAY},,"2,5"\n'
    with pytest.raises(ChurnError, match="no row settles it"):
        subscriptions(text, "where = \"id <> 'b'\"", "amount.sql = \"replace(price, ',', '.')\"")


def test_each_table_of_a_query_has_its_own_spelling(subscriptions):
    line = 'sql = "SELECT * FROM t UNION ALL SELECT * FROM u"'
    other = f"{HEADER}c,3/4/2025,,1\nd,3/25/2025,,1\n"
    found = subscriptions(f"{HEADER}a,3/4/2025,,1\nb,25/3/2025,,1\n", line, u=other)
    assert [row[1][5:] for row in found] == ["04-03", "03-25", "03-04", "03-25"]


@pytest.mark.parametrize(
    "line",
    [
        "where = \"stop <> '' OR stop IS NULL\"",
        "where = \"id <> 'test'\"",
        "amount.sql = \"replace(replace(price, '.', ''), ',', '.')\"",
        "start.sql = \"to_date(start, 'd/M/yyyy')\"",
        "sql = \"SELECT * FROM t WHERE id <> 'test' ORDER BY id\"",
    ],
)
def test_sql_that_works_on_the_text_gets_the_text(subscriptions, line):
    text = 'id,start,stop,price\n01,3/1/2025,31/1/2025,"1.200,50"\n'
    assert subscriptions(text, line) == [("01", "2025-01-03", DAY, 120050)]


@pytest.mark.parametrize(
    "line", ['customer.sql = "id"', 'sql = "SELECT concat(id) AS id, start, stop, price FROM t"']
)
def test_ids_that_look_like_numbers_keep_their_text(subscriptions, line):
    text = f"{HEADER}1.10,{DAY},,1\n1.1,{DAY},,2\n"
    assert cents(subscriptions(text, line)) == {"1.10": 100, "1.1": 200}


@pytest.mark.jvm
def test_sql_can_cast_a_month(subscriptions):
    found = subscriptions(f"{HEADER}a,2025-01,,1\n", 'start.sql = "last_day(CAST(start AS DATE))"')
    assert found == [("a", DAY, None, 100)]


def test_an_empty_column_of_times(subscriptions):
    text = f"id,start,stop,price,until\na,2025-01-01 10:00,,1,{DAY} 10:00\n"
    assert subscriptions(text, 'end.sql = "least(stop, until)"')[0][2] == DAY


def test_an_id_matches_in_its_own_case(subscriptions):
    text = HEADER + "".join(f"{name},{DAY},,1\n" for name in ("aB", "ab", "jo@EXAMPLE.com"))
    line = "sql = \"SELECT * FROM t WHERE id NOT IN ('ab', 'Jo@example.com')\""
    assert cents(subscriptions(text, line)) == {"aB": 100}


def test_a_label_matches_in_any_case(subscriptions):
    text = f"id,start,stop,price,status\na,{DAY},,1,Paid\nb,{DAY},,1,TRIAL\n"
    assert cents(subscriptions(text, "where = \"status <> 'trial'\"")) == {"a": 100}


@pytest.mark.parametrize("line", ['sql = "SELECT * FROM t"', 'where = "id IS NOT NULL"'])
def test_a_cell_that_sql_only_hands_on_is_left_to_its_role(subscriptions, line):
    text = f"{HEADER}a,{DAY},,call us\nb,2025-02-30,,1\nc,{DAY},,2\n"
    expected = [("a", DAY, None, None), ("b", None, None, 100), ("c", DAY, None, 200)]
    assert subscriptions(text, line) == expected


@pytest.mark.parametrize("line", ['where = "price > 0"', 'sql = "SELECT * FROM t WHERE price > 0"'])
def test_a_row_of_totals_is_no_unfit_cell(subscriptions, line):
    assert cents(subscriptions(f"{HEADER}a,{DAY},,1\nTotal,,,1 in all\n", line)) == {"a": 100}


def test_where_comes_before_an_expression(subscriptions):
    lines = "where = \"price <> 'free'\"", 'amount.sql = "price * 2"'
    assert cents(subscriptions(f"{HEADER}a,{DAY},,free\nb,{DAY},,1\n", *lines)) == {"b": 200}


@pytest.mark.parametrize(
    ("row", "lines", "message"),
    [
        (f"b,{DAY},,5k", ['where = "price > 0"'], "where uses price as a number, but '5k'"),
        (f"b,{DAY},,5k", ['amount.sql = "price / 2"'], "amount uses price as a number, but '5k'"),
        ("b,soon,,1", LOG, "sql uses start as a date, but 'soon'"),
        ("b,2025-02-30,,1", LOG, "sql uses start as a date, but '2025-02-30'"),
        (
            f"b,{DAY},,",
            ['where = "id IS NOT NULL AND price > 0"'],
            r"1 row\(s\), in which price is",
        ),
        ("", ["where = \"price LIKE '0%' AND price > 0\""], "price both as text and as a number"),
        ("", ["where = \"start > '31/01/2020'\""], "'31/01/2020', which SQL does not read"),
    ],
    ids=range(7),
)
def test_what_would_drop_a_row_in_silence_stops(subscriptions, row, lines, message):
    with pytest.raises(ChurnError, match=message):
        subscriptions(f"{HEADER}a,{DAY},,0.50\n{row}\n", *lines)


@pytest.mark.parametrize(
    ("name", "cell", "lines"),
    [
        ("Start (UTC)", "2025-02-01 03:30", ['start = "Start (UTC)"']),
        ("start_gmt", "2025-02-01 03:30", ['start.sql = "to_date(start_gmt)"']),
        ("start", "2025-02-01 04:30", ['time_zone = "Europe/Berlin"']),
        ("start", "2025-02-01 04:30", ['time_zone = "Europe/Berlin"', 'sql = "SELECT * FROM t"']),
        ("start", "1738380600", ['start.sql = "from_unixtime(start)"', 'time_zone = "UTC"']),
        ("start", "2025-01-31T03:30:00Z", ['start.sql = "left(start, 10)"']),
        ("start_utc", "1/2/2025 3:30", [PARSE_UTC, 'date_order = "dmy"']),
        ("start", "2025-01-31 09:30", [FORMAT, 'time_zone = "UTC"']),
        ("start", "2025-02-01T03:30:00Z", ["where = \"start < '2025-02-01'\""]),
        ("outcome", "2025-01-31 03:30", ['start = "outcome"']),
        ("start_utc", DAY, ['start = "start_utc"']),
    ],
    ids=range(11),
)
def test_zones(subscriptions, name, cell, lines):
    found = subscriptions(f"id,{name},stop,price\na,{cell},,1\n", *lines, top=WEST)
    assert found == [("a", DAY, None, 100)]


ENDS = {
    "2025-01-31T23:59:59Z": "2025-02-01",
    "2025-01-31 23:59:59.999": "2025-02-01",
    "1/31/2025 11:59 PM": "2025-02-01",
    "2025-01-31 23:59:58": DAY,
    "2025-01-31T23:59:59+01:00": DAY,
    "9999-12-31 23:59:59": "9999-12-31",
}
NO_ENDS = ("infinity", "0000-00-00", "0000-00-00 00:00:00", "0001-01-01", "1/1/0001 12:00:00 AM")


@pytest.mark.parametrize("lines", [[], ['sql = "SELECT * FROM t ORDER BY stop"']])
def test_ends(subscriptions, lines):
    rows = "".join(f"{cell},2025-01-01,{cell},1\n" for cell in (*ENDS, *NO_ENDS))
    found = {row[0]: row[2] or "9999-12-31" for row in subscriptions(HEADER + rows, *lines)}
    assert found == ENDS | dict.fromkeys(NO_ENDS, "9999-12-31")


def test_the_last_day_is_covered_once(subscriptions):
    last = "2025-01-31 23:59:59"
    first = f"{HEADER}a,2025-01-01,{last},1\n"
    assert subscriptions(first, "end_inclusive = true")[0][2] == DAY
    assert subscriptions(f"{first}a,{last},,2\n")[0][2] == DAY
