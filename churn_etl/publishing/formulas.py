"""The rule by which text is escaped in CSV outputs, so that a spreadsheet does not run it.

Text that looks like a formula gets an apostrophe before it: `=A1` is written as `'=A1`. So does
such text that already starts with apostrophes: `'=A1` is written as `''=A1`. Different texts thus
stay different, and taking off the first apostrophe gives back exactly what was written.

The patterns list the white space that they mean, since each engine has its own idea of that class.
"""

_FORMULA = r"'*(?:[ \t-\r]*[=+\-@]|[\t\r])"

# Matches text that gets an apostrophe, unless it also matches `NEGATIVE_NUMBER`.
NEEDS_APOSTROPHE = rf"\A{_FORMULA}"
# A negative number is safe: a spreadsheet shows -3.50 as it is. A leading plus is not, since the
# phone number +15550100 would lose its sign.
NEGATIVE_NUMBER = r"\A *-(\d+([.,]\d+)*\.?|\.\d+)([eE][+-]?\d+)?\s*\z"
# Matches the start of a cell that got an apostrophe. The group is the match without it.
GOT_APOSTROPHE = rf"\A'({_FORMULA})"
