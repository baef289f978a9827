"""Each question offers the right answer, and that answer gives the right figures."""

import os
import pty
import re
import subprocess
import sys
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from churn_etl.cli.init import init
from churn_etl.errors import ChurnError
from churn_etl.init.billing_systems import draft_for
from churn_etl.init.draft import blanks
from churn_etl.init.find_tables import tables_in
from churn_etl.init.prompts import interview
from tests.init.test_init import refusal, written

pytestmark = pytest.mark.slow

HEAD = "customer,start,end"
DEALS = """Company,Deal Stage,ARR,Start Date,End Date,Region
Arden,Closed Won,"6,000.00",2025-01-15,2026-01-15,North
Bexley,Closed Lost,"24,000.00",2025-02-10,2026-02-10,South
Corby,Closed Won,"9,600.00",2025-03-17,2026-03-17,North
Dalby,Contract Sent,"18,000.00",2025-05-12,2026-05-12,South
Eston,Closed Won,"3,600.00",2025-06-23,2026-06-23,North
"""


def two_rows(columns, first, second):
    return f"{HEAD},{columns} / a,2025-01-10,,{first} / b,2025-06-03,,{second}"


# The files, words of the right answer to each question, and the figures that follow.
CASES = {
    "a date that ends rows": (
        {"s": two_rows("price,failed_at", "12,2025-04-10", "20,")},
        ["Rows stop on failed_at"],
        "MRR of 20.00 from 1 customer(s) on 2025-06-03, and 1 who",
    ),
    "a lifetime plan and a flag, in one question": (
        {
            "s": two_rows(
                "price,plan,zz", "249,Lifetime,y", "9,Monthly,y / c,2025-02-01,,9,Monthly,n"
            )
        },
        ["plan is Lifetime & zz is y"],
        "MRR of 9.00 from 1 customer(s) on 2025-06-03, and 0 who",
    ),
    "two prices, of which only one is for the term": (
        {"s": two_rows("mrr,price,billing", "10,120,annual", "11,11,monthly")},
        ["price"],
        "MRR of 21.00 from 2",
    ),
    **{
        f"a price called {name}": (
            {"s": two_rows(name, "60", "120")},
            [name, f"pays for {term}"],
            f"MRR of {mrr} from 2",
        )
        for name, term, mrr in (
            ("quarterly_fee", "a quarter", "60.00"),
            ("semiannual_fee", "six months", "30.00"),
            ("Halbjahresbeitrag", "six months", "30.00"),
            ("weekly_price", "a week", "780.00"),
            ("price_12_months", "a year", "15.00"),
        )
    },
    "cents, for each seat": (
        {"s": two_rows("amount,seats", "4900,2", "990,1")},
        ["in cents, times seats"],
        "MRR of 107.90 from 2",
    ),
    "a discount in cents, off a price in whole units": (
        {"s": two_rows("unit_price,quantity,discount_cents", "20.00,50,500", "1.00,1,0")},
        [],
        "MRR of 996.00 from 2",
    ),
    "a discount in whole units, off a price in cents": (
        {"s": two_rows("unit_price_cents,quantity,discount_usd", "2000,50,5", "100,1,0")},
        [],
        "MRR of 996.00 from 2",
    ),
    "a discount without a unit, off a price in cents": (
        {"s": two_rows("unit_price_cents,quantity,discount_amount", "2000,50,5", "100,1,0")},
        ["less discount_amount in cents"],
        "MRR of 1,000.95 from 2",
    ),
    "tax in cents, in a total in whole units": (
        {"s": two_rows("total,tax_cents", "12.00,200", "6.00,100")},
        ["less tax_cents"],
        "MRR of 15.00 from 2",
    ),
    "yearly customers who pay twelve times as much a month": (
        {"s": two_rows("price_per_month,type", "630,Annual", "60,Monthly")},
        ["type says"],
        "Terms of 12 month(s): 1 customer(s), who usually pay 52.50",
    ),
    "a yearly price in Dutch": (
        {"s": two_rows("jaarlijkse_prijs", "120", "240")},
        [],
        "MRR of 30.00 from 2",
    ),
    "a yearly plan in Dutch": (
        {"s": two_rows("bedrag,plan", "120,Jaarlidmaatschap", "11,Maandlidmaatschap")},
        ["Take the term from words"],
        "MRR of 21.00 from 2",
    ),
    "an active row that has ended": (
        {"s": f"{HEAD},price,status / a,2025-01-10,2025-04-10,40,active / b,2025-06-03,,5,active"},
        ["run on"],
        "MRR of 45.00 from 2",
    ),
    "a cancelled row without an end": (
        {"s": two_rows("price,status,updated_at", "9,canceled,2025-03-10", "5,active,2025-06-03")},
        ["ended on updated_at"],
        "MRR of 5.00 from 1 customer(s) on 2025-06-03, and 1 who",
    ),
    "an id that repeats": (
        {"s": f"{HEAD},price,subscription_id / a,2025-01-10,,40,s1 / a,2025-06-03,,60,s1"},
        ["takes the place"],
        "MRR of 60.00 from 1",
    ),
    "no customer, and a term without an end": (
        {"s": "id,start,price,billing / 1,2025-01-10,30,quarterly / 2,2025-06-03,120,annual"},
        ["id", "ends one term after"],
        "MRR of 10.00 from 1 customer(s) on 2025-06-03, and 1 who",
    ),
    "two tables, and dates that read both ways": (
        {"old": two_rows("price", 1, 2), "new": f"{HEAD},price / a,03/04/2025,,7"},
        ["new.csv", "mdy"],
        "MRR of 7.00 from 1 customer(s) on 2025-03-04",
    ),
    "a fee beside a gross": (
        {"payments": "customer,paid_at,gross,fee / a,2025-01-05,50,0 / b,2025-06-03,80,2"},
        ["every month", "gross"],
        "finds 1 customer(s) on 2025-06-03, and 1 who",
    ),
    "exchange rates": (
        {
            "s": two_rows("price,currency", "10,USD", "100,EUR / c,2025-02-01,,10,USD"),
            "fx": "currency,date,rate / EUR,2025-01-01,0.5 / EUR,2025-06-01,0.8",
        },
        ["1 USD is now 0.8 EUR", "1 USD is now 0.8 EUR"],
        "MRR of 145.00 from 3",
    ),
}


@pytest.mark.parametrize(("files", "answers", "figures"), CASES.values(), ids=CASES)
def test_the_right_answers_give_the_right_figures(
    trial, tmp_path, capsys, monkeypatch, files, answers, figures
):
    remaining = [*answers]

    def choose(prompt):
        offered = re.findall(r"(?m)^  (\d+)\. (.*)", capsys.readouterr().out)
        wanted = remaining.pop(0).split(" & ")
        return " ".join(next(n for n, label in offered if words in label) for words in wanted)

    monkeypatch.setattr("builtins.input", choose)
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True, raising=False)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True, raising=False)

    written(tmp_path, **files)

    assert not remaining
    assert figures in capsys.readouterr().out


def test_without_a_terminal_the_run_repeats_the_question(tmp_path):
    assert written(tmp_path, deals=DEALS)["subscriptions"]["where"] == ""

    said = refusal(tmp_path)
    assert "Deal Stage: Closed Won (3 rows, 1,600 a month), Closed Lost (1 row, 2,000)" in said
    assert """Closed Won:  where = "lower(coalesce(`Deal Stage`, '')) IN ('closed won')\"""" in said


def test_a_key_that_depends_on_a_blank_is_right_for_every_answer_or_blank_too(tmp_path):
    same = written(tmp_path, s=two_rows("list_price,net_price,billing", "99,90,year", "9,8,month"))
    (tmp_path / "churn.toml").unlink()
    differs = written(tmp_path, s=two_rows("mrr,price,billing", "10,120,year", "11,11,month"))

    assert (same["subscriptions"]["months"], differs["subscriptions"]["months"]) == ("billing", "")


SOUND = [
    "subscription_id,customer_id,Contact Name,email,phone,Sales Region,plan,status,start,end,price",
    *(
        f"s{n},c{n},Person {chr(65 + n)},p{n}@example.com,+49 30 55501{n},{'NS'[n % 2]},"
        f"{('Team', 'Solo')[n % 3 > 0]},{'active' if n % 4 else 'canceled'},2025-0{1 + n}-10,"
        f"{'' if n % 4 else '2025-09-10'},{10 + n % 3}"
        for n in range(8)
    ),
]


def questions(folder, spark, lines):
    (folder / "s.csv").write_text("\n".join(lines))
    return blanks(draft_for([*tables_in(folder, spark)], {}).sections["subscriptions"])


def test_an_ordinary_export_needs_no_question(spark, tmp_path):
    assert questions(tmp_path, spark, SOUND) == {}


@settings(max_examples=20)
@given(
    name=st.from_regex(r"(is_|has_)?[jqxz][a-z]{3,7}(_at|_flag| Date)?", fullmatch=True),
    cells=st.sampled_from(
        [("yes", "no"), ("TRUE", ""), ("1", "0"), ("x", ""), ("ja", "nein"), ("2025-08-14", "")]
    ),
    unpaid=st.sets(st.integers(0, 7), min_size=1, max_size=7),
)
def test_an_unknown_flag_or_date_is_asked_about(spark, tmp_path_factory, name, cells, unpaid):
    added = [name, *(cells[row in unpaid] for row in range(8))]
    lines = map(",".join, zip(SOUND, added, strict=True))

    asked = questions(tmp_path_factory.mktemp("export"), spark, lines)

    assert [*asked] == ["where"]
    assert asked["where"].details[0].startswith(f"{name}: ")
    assert any(option.label.startswith("Only rows where") for option in asked["where"].options)


def in_a_terminal(folder, replies):
    """Types a reply at each prompt. Returns the exit status and all that the terminal showed."""
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "churn_etl", "init", folder]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    child = subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    screen, typed = b"", 0
    try:
        while chunk := os.read(ours, 4096):
            screen += chunk
            if screen.count(b"leaves it blank: ") > typed:
                # Ctrl-D answers any question that was not expected.
                os.write(ours, [*replies, b"\x04"][min(typed, len(replies))])
                typed += 1
    except OSError:
        # Linux reports the end of a terminal as an error.
        pass
    finally:
        os.close(ours)
    return child.wait(), screen.decode()


def test_in_a_real_terminal(tmp_path):
    (tmp_path / "deals.csv").write_text(DEALS)

    status, screen = in_a_terminal(tmp_path, [b"99\n", b"= won\n", b"6 7\n"])

    assert status == 0, screen
    assert "Deal Stage: Closed Won (3 rows, 1,600 a month), Closed Lost (1 row, 2,000)" in screen
    assert "6. Leave out rows where Deal Stage is Closed Lost" in screen
    assert "Choose from 1 to 7." in screen
    assert "Write the value as churn.toml would" in screen
    assert "A run finds MRR of 1,600.00 from 3 customer(s)" in screen


def test_a_pattern_for_rival_tables_is_refused(spark, tmp_path, capsys, monkeypatch):
    (tmp_path / "s.csv").write_text(f"{HEAD},price\na,2025-01-10,,5")
    for year in (2024, 2025):
        (tmp_path / f"payments_{year}.csv").write_text(f"customer,paid_at,amount\na,{year}-01-10,5")
    replies = iter(['= "payments_*.csv"', "2"])
    monkeypatch.setattr("builtins.input", lambda prompt: next(replies))

    draft = interview(partial(draft_for, [*tables_in(tmp_path, spark)]))

    assert draft.sections["charges"]["path"] == "payments_2025.csv"
    assert "Choose from 1 to 2." in capsys.readouterr().out


def test_the_trial_shows_what_would_stop_a_run(trial, tmp_path, capsys):
    written(tmp_path, s=f"{HEAD},price / a,2025-03-10,2025-01-10,5 / b,2025-02-03,,7")

    said = capsys.readouterr().out
    assert "A run would stop at this:" in said
    assert "end is before start" in said


def test_a_large_table_is_tried_on_its_first_rows(trial, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("churn_etl.init.find_tables._MAX_BYTES", 500)
    monkeypatch.setattr("churn_etl.init.trial_run._ROWS_TRIED", 3)
    rows = (f"c{n},2025-01-10,,5" for n in range(100))
    (tmp_path / "s.csv").write_text("\n".join([f"{HEAD},price", *rows]))

    assert init([str(tmp_path)]) == 0

    assert "On the first 3 rows, a run finds MRR of 15.00" in capsys.readouterr().out
    assert 'path = "s.csv"' in (tmp_path / "churn.toml").read_text()


def test_the_first_rows_do_not_suggest_a_date(trial, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("churn_etl.init.find_tables._MAX_BYTES", 500)
    rows = " / ".join(f"c{n},2025-01-10,,5" for n in range(100))

    written(tmp_path, s=f"{HEAD},price / a,2025-01-10,2025-11-03,5 / {rows}")

    said = capsys.readouterr().out
    assert "a run finds MRR" in said
    assert "If the run asks, add --as-of" in said
    assert "--as-of 20" not in said


def test_the_trial_shows_an_error_that_follows_the_figures(trial, tmp_path, capsys, monkeypatch):
    def fail(context):
        raise ChurnError("The disk is full.")

    monkeypatch.setattr("churn_etl.preparation.guard_labels", fail)

    written(tmp_path, s=two_rows("price", 5, 7))

    said = capsys.readouterr().out
    assert "A run finds MRR of 12.00" in said
    assert "A run would stop at this:\n  The disk is full." in said
