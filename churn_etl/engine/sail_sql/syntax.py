"""Parses the user's SQL with sqlglot, and refuses any syntax that is not listed here.

A refusal is an `Unsupported` error, on which `--engine auto` starts the run again on Spark.
"""

import re

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.tokenizer_core import Token

from churn_etl.engine.sail_sql.values import left_to_spark
from churn_etl.errors import Unsupported

# sqlglot calls a node's first operand `this`, and its second `expression`.
_BINARY = "this expression"
# Each kind of node in sqlglot's tree, with the names of the parts that it may have, between spaces.
SYNTAX: dict[type[exp.Expr], str] = {
    # Names and literals
    exp.Column: "this table db",
    exp.Identifier: "this quoted",
    exp.Dot: _BINARY,
    exp.Bracket: "this expressions",
    exp.Literal: "this is_string",
    exp.HexString: "this",
    exp.Boolean: "this",
    exp.Null: "",
    exp.Interval: "this unit",
    exp.Var: "this",
    exp.CurrentDate: "",
    # Operators
    **dict.fromkeys((exp.Paren, exp.Neg, exp.Not), "this"),
    **dict.fromkeys((exp.Add, exp.Sub, exp.Mul, exp.IntDiv, exp.And, exp.Or), _BINARY),
    **dict.fromkeys((exp.Div, exp.Mod, exp.DPipe), "this expression safe"),
    **dict.fromkeys((exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE), _BINARY),
    **dict.fromkeys((exp.NullSafeEQ, exp.NullSafeNEQ, exp.Is, exp.RegexpLike), _BINARY),
    **dict.fromkeys((exp.Like, exp.ILike), "this expression negate"),
    exp.Between: "this low high",
    exp.In: "this expressions query",
    exp.Case: "this ifs default",
    exp.If: "this true",
    exp.Cast: "this to",
    exp.TryCast: "this to safe",
    exp.DataType: "this expressions",
    exp.DataTypeParam: "this",
    # Functions and windows
    exp.Anonymous: "this expressions",
    exp.Distinct: "expressions",
    exp.Filter: _BINARY,
    exp.IgnoreNulls: "this",
    exp.Window: "this alias over partition_by order spec",
    exp.WindowSpec: "kind start start_side end end_side",
    exp.Order: "expressions",
    exp.Ordered: "this desc nulls_first",
    # Queries
    exp.Select: (
        "with_ distinct expressions from_ joins laterals where group having windows order limit"
    ),
    exp.Union: "this expression distinct with_",
    **dict.fromkeys((exp.Except, exp.Intersect), "this expression distinct"),
    **dict.fromkeys((exp.From, exp.Where, exp.Having, exp.Exists), "this"),
    **dict.fromkeys((exp.Alias, exp.Table, exp.Subquery, exp.CTE), "this alias"),
    exp.With: "expressions",
    exp.Star: "except_",
    exp.TableAlias: "this columns",
    exp.Join: "this side kind on using",
    exp.Lateral: "this view alias",
    exp.Values: "expressions alias",
    exp.Tuple: "expressions",
    exp.Group: "expressions all",
    exp.Limit: "expression",
}
# Words that may stand before a bracket without calling a function.
_KEYWORDS = """
    all and as between by case cast decimal distinct else except exists filter from having ilike in
    intersect join like not numeric on or over rlike select then try_cast union using values when
    where
"""
# A prefix for each function's name. sqlglot knows no function called "call datediff", so it keeps
# the call as it is written, in an `Anonymous` node, and does not rewrite it.
CALL = "call "
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "%": "\\%", "_": "\\_"}


def parse(text: str) -> exp.Expr:
    """Returns sqlglot's tree of one query or expression, or raises `Unsupported`.

    Each call of a function is an `Anonymous` node, whose name is in lower case and starts with
    `CALL`.
    """
    dialect = sqlglot.Dialect.get_or_raise("spark")
    try:
        tokens = dialect.tokenize(text)
        for at in range(len(tokens)):
            _prepare(tokens, at, text)
        trees = [tree for tree in dialect.parser().parse(tokens, text) if tree]
    except sqlglot.errors.SqlglotError as error:
        places = [f' at "{found["highlight"]}"' for found in getattr(error, "errors", [])]
        raise Unsupported(
            f"Syntax error{''.join(places[:1])}, or SQL that only Spark knows"
        ) from None
    if len(trees) != 1:
        raise Unsupported("Syntax error: there must be one query or expression")
    for node in trees[0].walk():
        if isinstance(node, exp.Identifier) and not node.quoted:
            # In `AS t (a, b)`, t only looked like a function.
            node.set("this", node.name.removeprefix(CALL))
        if isinstance(node, exp.Table) and node.db:
            raise left_to_spark("a file or a catalog's table that SQL reads by itself")
        if type(node) not in SYNTAX or parts_of(node) - set(SYNTAX[type(node)].split()):
            raise unknown(node)
    return trees[0]


def parts_of(node: exp.Expr) -> set[str]:
    """Returns the names of the parts that a node has."""
    return {name for name, part in node.args.items() if part not in (None, False, [])}


def unknown(node: exp.Expr) -> Unsupported:
    """Returns the error for a piece of SQL that has no translation, quoting its start."""
    text = re.sub(f"(?i)`?{CALL}(\\w+)`?", lambda call: call[1].lower(), node.sql("spark"))
    return left_to_spark(text if len(text) <= 60 else f"{text[:57]}...")


def _prepare(tokens: list[Token], at: int, text: str) -> None:
    """Changes the token at index `at`, in place, so that sqlglot reads it as Spark does.

    A text literal gets Spark's meaning of backslashes. A function's name gets the prefix `CALL`.
    """
    token, following = tokens[at], tokens[at + 1 : at + 4]
    written = text[token.start : token.end + 1]
    if token.token_type == TokenType.RAW_STRING:
        token.token_type, token.text = TokenType.STRING, written[2:-1]
    elif token.token_type == TokenType.STRING and written[0] in "'\"":
        token.text = re.sub(r"(?s)\\(.)", _unescaped, written[1:-1])
    elif (
        written.isidentifier()
        and [after.token_type for after in following[:1]] == [TokenType.L_PAREN]
        and written.lower() not in _KEYWORDS.split()
    ):
        name = written.lower()
        if name == "extract" and following[-1].token_type == TokenType.FROM:
            # extract(MONTH FROM day) is date_part('MONTH', day).
            name = "date_part"
            following[1].token_type, following[2].token_type = TokenType.STRING, TokenType.COMMA
        token.token_type, token.text = TokenType.VAR, CALL + name


def _unescaped(escape: re.Match[str]) -> str:
    """Returns what a backslash and the character after it mean in one of Spark's text literals.

    Spark drops the backslash before a character with no special meaning. Rarer escapes, such as
    octal and Unicode ones, are left to Spark.
    """
    if escape[1] in "0123uUbZ":
        raise left_to_spark(f"the escape {escape[0]} in a text")
    return _ESCAPES.get(escape[1], escape[1])
