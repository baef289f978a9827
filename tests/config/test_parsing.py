from datetime import date
from fractions import Fraction

import pytest

from churn_etl.config.model import Sql
from churn_etl.config.parsing import parse_business
from churn_etl.errors import UsageError

PATH = "file:/data/acme/churn.toml"
ROLES = 'customer = "c"\nstart = "s"\namount = "a"\n'
PLANS = f'[subscriptions]\npath = "plans.csv"\n{ROLES}'
CHARGES = '[charges]\npath = "paid.csv"\ncustomer = "c"\ndate = "d"\namount = "a"\n'
CUSTOMERS = '[customers]\npath = "people.csv"\ncustomer = "c"\n'


def events(name, more=""):
    return f'[events.{name}]\npath = "log.csv"\ncustomer = "c"\ndate = "d"\n{more}\n'


def at(path):
    return f"[subscriptions]\npath = {path}\n{ROLES}"


def parse(text, path=PATH):
    return parse_business(text.encode(), path)


def test_every_key(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2")
    business = parse(
        f"""
        time_zone = "America/Los_Angeles"
        grace_days = 3
        currency = "usd"
        rates = {{ eur = 1.08, JPY = 0.0067 }}
        {PLANS}
        end = "e"
        end_inclusive = true
        months = 12
        where = "trial = 'no'"
        attributes = ["Plan Tier"]
        date_order = "DMY"
        {CUSTOMERS}
        [charges]
        table = "billing.payments"
        customer = "c"
        date = "d"
        amount = {{ sql = "cents / 100" }}
        currency = "cur"
        {events("tickets", 'measures = ["score"]')}
        windows = [14, 7, 14]
        [tables.usage]
        format = "JDBC"
        options = {{ password = "x${{DB_PASSWORD}}", fetchsize = 100, ssl.on = true }}
        """
    )
    plans = business.subscriptions
    assert (business.grace_days, business.currency) == (3, "USD")
    assert business.rates == {"EUR": Fraction(27, 25), "JPY": Fraction(67, 10000)}
    assert plans.roles == {
        "customer": "c",
        "start": "s",
        "amount": "a",
        "end": "e",
        "months": Sql("12"),
    }
    assert (plans.end_inclusive, plans.attributes) == (True, ("Plan Tier",))
    assert (plans.place.path, plans.place.where) == ("file:/data/acme/plans.csv", "trial = 'no'")
    assert plans.place.spelling.date_order == "dmy"
    assert plans.place.spelling.time_zone == business.time_zone == "America/Los_Angeles"
    assert business.charges.place.table == "billing.payments"
    assert business.charges.roles["amount"] == Sql("cents / 100")
    tickets = business.events["tickets"]
    assert (tickets.place.key, tickets.windows) == ("events.tickets", (14, 7))
    usage = business.tables["usage"]
    assert usage.format == "jdbc"
    assert usage.options == {"password": "xhunter2", "fetchsize": "100", "ssl.on": "true"}
    assert business.secrets == ("hunter2",)
    assert "hunter2" not in repr(business)


def test_a_file_saved_by_notepad_is_the_same():
    saved = PLANS.replace("\n", "\r\n").encode("utf-8-sig")
    assert parse_business(saved, PATH) == parse(PLANS)
    with pytest.raises(UsageError, match="Save it as UTF-8"):
        parse_business(PLANS.encode("utf-16"), PATH)


@pytest.mark.parametrize(
    ("config", "written", "meant"),
    [
        (PATH, "./in/a b.csv", "file:/data/acme/in/a b.csv"),
        ("file:///data/acme/churn.toml", "../x.csv", "file:///data/x.csv"),
        ("gs://bucket/churn.toml", "in/", "gs://bucket/in"),
        ("s3a://bucket/a/churn.toml", "../x", "s3a://bucket/x"),
        ("/data/churn.toml", "x:y.csv", "/data/x:y.csv"),
        (PATH, "/srv/x.csv", "/srv/x.csv"),
        (PATH, "gs://other/x", "gs://other/x"),
        (PATH, "C:/exports/x.csv", "C:/exports/x.csv"),
    ],
)
def test_relative_paths_start_at_the_files_folder(config, written, meant):
    assert parse(at(f'"{written}"'), config).subscriptions.place.path == meant


@pytest.mark.parametrize(("written", "meant"), [("120", "120"), ("12.0", "12"), ("0.5", "0.5")])
def test_months_as_a_number(written, meant):
    assert parse(f"{PLANS}months = {written}").subscriptions.roles["months"] == Sql(meant)


MISTAKES = [
    ("", "subscriptions is missing", "[charges] with silence_days"),
    (f"{PLANS}end = e", "sets end is not valid TOML", "line 6"),
    (f"{PLANS}end = \u201ce\u201d", "sets end", "curly quotes"),
    (f'{PLANS}start = "s"\n', "sets start", "once"),
    (at(r'"C:\Users\me\plans.csv"'), "sets path", "forward slashes"),
    (at(r'"data\new.csv"'), "subscriptions.path", "forward slashes"),
    (at(r"'C:\data\plans.csv'"), "subscriptions.path", "forward slashes"),
    (at('"${HOME}/plans.csv"'), "subscriptions.path", "Only options"),
    (at('""'), "subscriptions.path is empty", "Fill it in"),
    (PLANS.replace("subscriptions", "subscription"), "subscription is", "mean subscriptions?"),
    (PLANS.replace("[subscriptions]", "[[subscriptions]]"), "a list", "line [subscriptions]"),
    (f'{PLANS}atributes = ["x"]', "subscriptions.atributes", "Did you mean attributes?"),
    (f"{PLANS}grace_days = 3", "subscriptions.grace_days", "top of the file"),
    (f'date_order = "dmy"\n{PLANS}', "date_order", "under its source's heading"),
    (f'{PLANS}attributes = "plan"', "subscriptions.attributes cannot be text", '["plan_'),
    (f"{PLANS}attributes = [1]", "subscriptions.attributes", "column's name"),
    (f'{PLANS}end = "e"\nend_inclusive = "yes"', "subscriptions.end_inclusive", "= true"),
    (f"{PLANS}end_inclusive = true", "subscriptions.end_inclusive", "Add end"),
    (f"{PLANS}end = 2025-01-01", "subscriptions.end cannot be a date", "sql ="),
    (f'{PLANS}end = {{ sq = "x" }}', "subscriptions.end.sq", "Did you mean sql?"),
    (f"{PLANS}end = {{}}", "subscriptions.end is empty", "sql ="),
    (f"{PLANS}months = 0", "subscriptions.months", "months = 12"),
    (f"{PLANS}months = true", "subscriptions.months", "months = 12"),
    (PLANS.replace('start = "s"', ""), "subscriptions.start is missing", "first day of service"),
    (f'{PLANS}table = "t"', "both path and table", "Keep one"),
    (f'[subscriptions]\nformat = "csv"\n{ROLES}', "where its rows are", "Add path"),
    (f'[subscriptions]\nsql = "x"\nencoding = "utf-8"\n{ROLES}', ".encoding", "[tables.NAME]"),
    (f'{PLANS}date_order = "ydm"', "subscriptions.date_order", "dmy"),
    (f'{PLANS}encoding = "klingon"', "subscriptions.encoding", "windows-1252"),
    (f'{PLANS}options = {{ key = "${{NOT_SET_HERE}}" }}', "options.key", "Set NOT_SET_HERE"),
    (f"{PLANS}options = {{ key = [1] }}", "subscriptions.options.key", "text in quotes"),
    (f'{PLANS}amount_covers = "period"', "amount_covers is set", "Add end"),
    (f'{PLANS}end = "e"\namount_covers = "term"', "amount_covers", '= "period"'),
    (f'{PLANS}end = "e"\nmonths = 1\namount_covers = "period"', "place of months", "Remove"),
    (f'{PLANS}end = {{ sql = "${{X}}" }}', "subscriptions.end.sql", "Only options"),
    (f'as_of = "31/12/2025"\n{PLANS}', "as_of is wrong", '"2025-12-31"'),
    (f'accept = ["gaps"]\n{PLANS}', "accept is wrong", "gap:2025-06"),
    (f"discount_rate = 10\n{PLANS}", "discount_rate is not a share", "= 0.1"),
    (CHARGES, "silence_days is missing", "silence_days = 45"),
    (f"silence_days = 0\n{CHARGES}", "silence_days", "from 1"),
    (f"silence_days = 45\n{PLANS}", "silence_days", "grace_days"),
    (f"silence_days = 45\ngrace_days = 5\n{CHARGES}", "grace_days", "add those days"),
    (f'grace_days = "3"\n{PLANS}', "grace_days", "without quotes"),
    (f'time_zone = "America/LosAngeles"\n{PLANS}', "time_zone", "such as America/Los_Angeles"),
    (f'time_zone = "+05:30"\n{PLANS}', "time_zone", "Europe/Berlin"),
    (f'time_zone = "tokyo"\n{PLANS}', "time_zone", "such as Asia/Tokyo"),
    (f'currency = "$"\n{PLANS}', "currency", "USD"),
    (f'{PLANS}currency = "cur"', "subscriptions.currency needs it", 'currency = "USD"'),
    (f"rates = {{ EUR = 1.1 }}\n{PLANS}", "rates needs it", 'currency = "USD"'),
    (f'currency = "USD"\nrates = {{ EUR = 1.1 }}\n{PLANS}', "convert nothing", "COLUMN"),
    (f'currency = "USD"\nrates = {{ usd = 2 }}\n{PLANS}', "rates.USD", "Remove it"),
    (f"rates = {{ EUR = 1, eur = 2 }}\n{PLANS}", "rates.eur", "Keep one"),
    *(
        (f"rates = {{ EUR = {rate} }}\n{PLANS}", "rates.EUR", "EUR = 1.08")
        for rate in ("0", "-1", "nan", "inf", '"1,08"', "true")
    ),
    *(
        (PLANS + events("a", f"windows = {windows}"), "events.a.windows", "[7, 30, 90]")
        for windows in ("30", "[]", "[0]", "[7.5]", '["7d"]', "[true]", "[99999]")
    ),
    (f'{PLANS}[events]\npath = "x"', "events needs a name", "[events.NAME]"),
    (PLANS + events('"a/b"'), "events.a/b", "letters"),
    (PLANS + events("Use") + events("use"), "events.use", "Rename one"),
    (f'{PLANS}[tables.t]\npath = "x"\ncustomer = "c"', "tables.t.customer", "The keys here"),
    (f'{PLANS}attributes = ["MRR"]', "subscriptions.attributes", "outputs already have"),
    (f'{PLANS}attributes = ["churned"]', "named churned", "rename"),
    (f'{PLANS}attributes = ["spend"]\n{CHARGES}', "named spend", "rename"),
    (f'{PLANS}attributes = ["a_count_7d"]\n{events("a")}', "events.a makes too", "rename"),
    (f'{PLANS}attributes = ["x"]\n{CUSTOMERS}attributes = ["X"]', "customers.attributes", "too"),
    (f'{PLANS}attributes = ["current_x"]\n{CUSTOMERS}attributes = ["x"]', "current_x", "too"),
    (
        PLANS + events("a", 'measures = ["b_c"]') + events("a_b", 'measures = ["c"]'),
        "events.a_b.measures would make a column named a_b_c_sum_7d",
        "events.a.measures",
    ),
]


@pytest.mark.parametrize(("text", "key", "remedy"), MISTAKES, ids=[case[1] for case in MISTAKES])
def test_a_mistake_gets_its_key_and_the_remedy(text, key, remedy):
    with pytest.raises(UsageError) as caught:
        parse(text)
    message = str(caught.value)
    assert message.startswith("/data/acme/churn.toml: ")
    assert key in message.splitlines()[0]
    assert remedy in message


def test_a_name_is_free_where_no_output_has_it():
    business = parse(f'{PLANS}attributes = ["spend"]\n{CUSTOMERS}attributes = ["subscriptions"]')
    assert business.subscriptions.attributes == ("spend",)


@pytest.mark.parametrize("value", ['"hunter2', '["hunter2"]', "hunter2"])
def test_a_mistake_never_quotes_an_option(value):
    with pytest.raises(UsageError) as caught:
        parse(f"{PLANS}[subscriptions.options]\npassword = {value}\n")
    assert "password" in str(caught.value)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    "given", ["20251231", "2025-12-31", '"2025-12-31T23:59:59.5Z"', '"2025-12-31 08:00-05:00"']
)
def test_an_as_of_date_has_the_same_forms_on_every_python(given):
    assert parse(f"as_of = {given}\n{PLANS}").as_of == date(2025, 12, 31)


@pytest.mark.parametrize("given", ["2025-W52", "2025-02-30", "2025-12", "2025-12-31 or so"])
def test_an_as_of_date_must_name_one_day(given):
    with pytest.raises(UsageError, match="is not today, yesterday or a date"):
        parse(f'as_of = "{given}"\n{PLANS}')
