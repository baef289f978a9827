import sys

import pytest

from data_gen.cli import main
from data_gen.money import Money
from data_gen.options import build_parser, options_from


def options(*flags):
    return options_from(build_parser().parse_args(flags))


def test_the_labs_defaults():
    chosen = options("--input-file", "telco.csv")
    assert (chosen.dup_times, chosen.money, chosen.output_kind) == (100, Money(8), "parquet")


@pytest.mark.parametrize(("word", "money"), [("false", Money(None)), ("True", Money(10))])
def test_use_decimal_is_read(word, money):
    assert options("--use-decimal", word, "--decimal-precision=10").money == money


def test_our_side_of_a_rename_may_be_spelled_any_way():
    chosen = options("--input-file=t", "--column", "monthly_charges=Fee=EUR", "--column=churn=Left")
    assert chosen.renames == {"MonthlyCharges": "Fee=EUR", "Churn": "Left"}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--output-mode append", "cannot append"),
        ("--input-file t --customers 5", "--dup-times"),
        ("--input-file=", "is empty"),
        ("--business saas --input-file t", "--input-file is for the Telco tables"),
        ("--business saas --with-contacts", "--with-contacts is for the Telco tables"),
        ("--dup-times 5", "--customers N"),
        ("--customers 0", "whole number"),
        ("--input-file t --dup-times 0", "whole number"),
        ("--decimal-precision 5", "from 6 to 38"),
        ("--use-decimal perhaps", "neither true nor false"),
        ("--as-of 2002-12-31", "2003-01-01 or later"),
        ("--input-file t --column Age=years", "customerID, gender"),
        ("--input-file t --column Churn", "Name=their_name"),
        ("--input-file t --column Churn=a --column churn=b", "two different names"),
    ],
)
def test_wrong_usage(flags, message, capsys):
    assert main(flags.split()) == 2
    assert message in capsys.readouterr().err


def test_contacts_without_faker_say_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "faker", None)
    assert main(["--with-contacts"]) == 1
    assert "pip install faker" in capsys.readouterr().err
