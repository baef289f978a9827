"""Translates the user's Spark SQL into SQL for which Sail gives Spark's answer.

Sail reads `date(coalesce(a_time, a_date))` as Spark does, but takes the day in UTC, where Spark
takes it in the session's zone. Such differences depend on types, so the user's text never reaches
Sail. It is parsed, each part gets the type that Spark would give it, and new SQL is written, with
every cast spelled out. Whatever has no entry in these modules is left to Spark:

    syntax       the kinds of syntax, and how they are parsed
    queries      SELECT, joins and set operations
    expressions  columns, literals, operators and windows
    functions    the functions, by the types of their arguments
    arithmetic   the types and the rounding of Spark's arithmetic
    times        the calendar, in the session's zone
    casts        conversions between types
    patterns     regular expressions and date patterns

So these are left to Spark. `python -m tools.reference` copies the list to the manual.

- PIVOT, ROLLUP, NATURAL JOIN, LIMIT without ORDER BY, and a window's RANGE of so many units.
- A computed column without AS, an alias used in its own SELECT list, and a file that the SQL reads
  by its path.
- Subqueries, other than a single aggregate, or IN and EXISTS as AND conditions of WHERE.
- Bitwise operators, and one date minus another (write `datediff`).
- Regular expressions with flags, word boundaries, look-arounds, back-references or repeated groups,
  and replacing or splitting at an empty match.
- Date patterns with letters other than those for a year, month, day and time of day.
- Casts of a few unusual cells, such as the text 1e3 to a decimal.
- Any function that `churn_etl/engine/sail_sql/functions.py` lacks.

tests/engine/without_jvm/test_same_answers.py holds every entry to Spark. New syntax needs a line in
tests/engine/trials/.
"""
