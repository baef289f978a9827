"""The SQL on which Sail is held to Spark. Columns are those of sql_tables.py.

Trials of functions, casts and operators are drawn from the translator's own tables, so a new entry
there is tried without a change here. Those of syntax are written out in trials/.
"""

import itertools
import re
from pathlib import Path

from churn_etl.engine.quotes import with_escaped_quotes
from churn_etl.engine.sail_sql import expressions, functions, times
from churn_etl.engine.sail_sql.queries import JOINS, expression_for_sail
from churn_etl.errors import Unsupported
from tests.engine.sql_answers import Trial
from tests.engine.sql_tables import NEW_YORK, OTHER_ZONES

NUMBERS = ["i", "l", "m", "wide", "f", "single", "tiny", "12", "0.5", "number_text", "nothing"]
TIMES = ["t", "t2", "d", "date_text"]
SCALARS = [*NUMBERS, *TIMES, "'2025-03-09'", "s", "b", "wall"]
MIXED_PAIRS = [
    *(("d", "t"), ("t", "t2"), ("d", "d2"), ("date_text", "t"), ("d", "date_text"), ("s", "s2")),
    *(("m", "wide"), ("m", "f"), ("number_text", "m"), ("b", "(i > 0)"), ("nothing", "t")),
]
REGEXES = [
    *(r"'^[a-z]+$'", r"'(\\w+)-(\\w)'", r"'[^\\d\\s.-]'", r"'\\W'", r"'\\s+'", r"'(a.b)'", "'-'"),
    *(r"'(?:a|(P))r?'", r"'\\.'", "'(a{1,2}?)'", r"r'(\d+) '", "'^(x)?_?'", "'^pro$'", "'x_1|%'"),
]
DATE_PATTERNS = [
    *("'yyyy-MM-dd'", "'dd/MM/yyyy'", "'d/M/yyyy'", "'M/d/yyyy H:mm'", "'dd.MM.yy'", "'yyyy-MM'"),
    *("'yyyy-MM-dd HH:mm:ss'", "'MMM d, yyyy'", "'d MMMM yyyy'", "'MM/dd/yyyy hh:mm a'"),
    *("\"yyyy-MM-dd'T'HH:mm:ss'Z'\"", "'yyyy-MM-dd HH:mm:ss.SSS'", "'M/d/yyyy h:mm a'"),
]
UNITS = {*functions.TRUNCATIONS, *functions.FIELDS, *times.MONTHS, *times.MICROSECONDS}
# Arguments for each kind of parameter.
SAMPLES = {
    "any": SCALARS,
    "scalar": SCALARS,
    "text": ["s", "s2", "'-'", "''", "m", "nothing"],
    "boolean": ["b", "i > 0"],
    "number": NUMBERS,
    "double": ["i", "m", "f", "number_text"],
    "int": ["n", "i", "2", "-1"],
    "long": ["epoch", "i"],
    "date": ["d", "d2", "t", "date_text"],
    "timestamp": TIMES,
    "clock": TIMES,
    "array": ["tags", "split(s, '-')", "array(i, l)", "array(t, d)"],
    "count": ["1", "2", "0"],
    "zone": ["'UTC'", "'Asia/Kolkata'", "'America/New_York'"],
    "word": ["'-'", "''", "'aPé'", "'aa'"],
    "unit": ["'Month'", *(f"'{unit.upper()}'" for unit in sorted(UNITS))],
    "regex": REGEXES,
    "replacement": ["''", "'<$0>'", "'$1x'"],
    "pattern": DATE_PATTERNS,
}
# For entries at which those would fail on Spark, or try too little.
OWN_SAMPLES = {
    "split_part(text, text, int)": [SAMPLES["text"], SAMPLES["text"], ["n", "1"]],
    "element_at(array, int)": [SAMPLES["array"], ["n", "1"]],
    "sequence(scalar, scalar)": [["i", "1"], ["n", "3"]],
    "sha2(scalar, count)": [["s"], ["256", "512"]],
    "ntile(count)": [["1", "3", "100"]],
    "make_date(int, int, int)": [["2024", "2024 + n"], ["i", "2"], ["i", "29"]],
    "to_date(any, pattern)": [["date_text", "t"], DATE_PATTERNS],
    "to_timestamp(any, pattern)": [["date_text", "d"], DATE_PATTERNS],
    "try_to_timestamp(any, pattern)": [["date_text"], DATE_PATTERNS[:2]],
    "unix_timestamp(any, pattern)": [["date_text"], DATE_PATTERNS[:4]],
    "date_part(unit, scalar)": [SAMPLES["unit"], ["t", "d"]],
    "min_by(scalar, scalar)": [["s", "t", "m"], ["k", "IF(b, k, NULL)"]],
    "max_by(scalar, scalar)": [["s", "t", "m"], ["k", "IF(b, k, NULL)"]],
    **{
        f"{name}(scalar, count, any)": [["f", "m", "t", "s"], ["1", "2"], ["0D", "NULL", "'7'"]]
        for name in ("lag", "lead")
    },
    "pow(double, double)": [["n", "m", "number_text"], ["2", "0.5", "abs(i) / 4"]],
    "unix_seconds(scalar)": [["t", "t2"]],
    "timestampadd(unit, int, timestamp)": [SAMPLES["unit"], ["n % 20", "-1"], TIMES],
    "md5(scalar)": [["s"]],
    "regexp_extract(text, regex)": [["s"], REGEXES],
    "raise_error(text)": None,
    "current_date()": None,
}
CAST_TYPES = ["STRING", "BOOLEAN", "INT", "BIGINT", "DOUBLE", "DATE", "TIMESTAMP", "DECIMAL"]
CAST_TYPES += ["DECIMAL(4, 1)", "DECIMAL(15, 3)"]


def _written(name):
    """Returns the lines of a file in trials/, after its comment."""
    return (Path(__file__).parent / "trials" / f"{name}.sql").read_text("utf-8").splitlines()[1:]


def _is_taken(sql, schema):
    try:
        expression_for_sail(sql, schema)
    except Unsupported:
        return False
    return True


def _combinations(samples):
    """Yields arguments: the first samples, with each other sample in turn in one place.

    Two places with the same samples start from different ones, as in contains(s, s2).
    """
    usual = [each[samples[:at].count(each) % len(each)] for at, each in enumerate(samples)]
    yield usual
    for at, each in enumerate(samples):
        yield from ([*usual[:at], sample, *usual[at + 1 :]] for sample in each)
    if samples[-2:] == [SCALARS, SCALARS]:
        yield from ([*usual[:-2], *pair] for pair in MIXED_PAIRS)


def _filled(form, samples, schema):
    """Returns the expressions of this form that Sail may run."""
    written = dict.fromkeys(form.format(*arguments) for arguments in _combinations(samples))
    return [sql for sql in written if _is_taken(sql, schema)]


def calls_by_entry(schema):
    """Returns calls of each function, by its signature. Aggregates have a window."""
    calls = {}
    for entries, over in (
        (functions.FUNCTIONS, ""),
        (functions.AGGREGATES, " OVER (PARTITION BY n)"),
        (functions.WINDOW_FUNCTIONS, " OVER (PARTITION BY b ORDER BY k)"),
    ):
        for signature in entries:
            name, kinds = functions.parse_signature(signature)
            if len(kinds) == 1 and kinds[0].endswith("..."):
                kinds *= 2
            samples = OWN_SAMPLES.get(signature, [SAMPLES[kind.rstrip(".")] for kind in kinds])
            if samples is None:
                calls[signature] = [sql for sql in _written("expressions") if f"{name}(" in sql]
                continue
            if name in expressions.WITH_UNIT and len(kinds) == 3:
                samples = [[unit.strip("'") for unit in samples[0]], *samples[1:]]
            form = f"{name}({', '.join(['{}'] * len(kinds))}){over}"
            calls[signature] = _filled(form, samples, schema)
    return calls


def _operations(schema):
    casts = [f"CAST({value} AS {to})" for value in SCALARS for to in CAST_TYPES]
    casts += [
        f"try_cast({v} AS {to})" for v in ("number_text", "m", "date_text") for to in CAST_TYPES
    ]
    operands = ["i", "l", "m", "wide", "f", "12", "number_text"]
    pairs = [*itertools.product(operands, repeat=2), ("single", "i"), ("nothing", "m")]
    found = [*casts, *(f"{a} {sign} {b}" for a, b in pairs for sign in "*/")]
    # Sail fails on this one, whose dividend needs more than 38 digits on the way.
    found.remove("m / wide")
    found = [sql for sql in found if _is_taken(sql, schema)]
    for sign in ("+", "-", "%", "DIV"):
        found += _filled(f"{{}} {sign} {{}}", [NUMBERS, NUMBERS], schema)
    found += [f"m {sign} {other}" for sign in "+-%" for other in ("m", "wide", "f", "0.5")]
    for sign in ("=", "<"):
        found += _filled(f"{{}} {sign} {{}}", [SCALARS, SCALARS], schema)
    found += [f"{a} {sign} {b}" for a, b in MIXED_PAIRS for sign in ("<>", "<=", ">", ">=", "<=>")]
    for unit in (*times.MONTHS, *times.MICROSECONDS):
        if unit != "quarter":
            found += [f"{time} {sign} INTERVAL 1 {unit}" for time in "dt" for sign in "+-"]
    return found


def trials(schema):
    """Returns every trial. Those that involve a time are repeated in a second zone."""
    calls = calls_by_entry(schema)
    of_rows = [*_written("expressions"), *_operations(schema), *itertools.chain(*calls.values())]
    queries = _written("queries")
    for signature in functions.AGGREGATES:
        items = (f"{sql.partition(' OVER')[0]} AS a{at}" for at, sql in enumerate(calls[signature]))
        queries.append(f"SELECT n, {', '.join(items)} FROM mixed GROUP BY n")
    for kind in filter(None, JOINS):
        # The key is neither side's first column, so that a join which moves it shows.
        on = "" if kind == "CROSS" else "USING (k)"
        sides = f"(SELECT s, k FROM other) o {kind} JOIN (SELECT t, i AS k FROM mixed) m {on}"
        each = "o.*" if kind.endswith(("SEMI", "ANTI")) else "o.*, m.*"
        queries += [f"SELECT {columns} FROM {sides}" for columns in ("*", each)]

    others = itertools.cycle(OTHER_ZONES)

    def zones(sql):
        translated = expression_for_sail(with_escaped_quotes(sql), schema)
        has_zone = re.search("timezone|to_timestamp|AS timestamp", translated)
        return (NEW_YORK, next(others)) if has_zone else (NEW_YORK,)

    return [
        *(Trial(sql, zone, "mixed") for sql in dict.fromkeys(of_rows) for zone in zones(sql)),
        *(Trial(sql, NEW_YORK, "odd") for sql in _written("odd_cells")),
        *(Trial(sql, NEW_YORK, None) for sql in queries),
    ]
