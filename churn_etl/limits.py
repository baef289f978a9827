"""The stated limits. docs/reference/bad-input.md lists them."""

from datetime import date

#: [run limits] A CSV field | {MAX_FIELD_CHARACTERS:,} characters
MAX_FIELD_CHARACTERS = 1_000_000
MAX_HEADER_BYTES = 1 << 20
#: [run limits] A line of CSV or JSON | {MAX_LINE_BYTES >> 20} MiB
MAX_LINE_BYTES = 32 << 20
# The most that is read from the start of a text file to detect how it is written.
MAX_SAMPLE_BYTES = 64 << 20
#: [run limits] A CSV row | {MAX_COLUMNS:,} columns, with the header in the first
#: {MAX_HEADER_BYTES >> 20} MiB
MAX_COLUMNS = 20_000
#: [row limits] An id or a label | {MAX_KEY_CHARACTERS:,} characters
MAX_KEY_CHARACTERS = 1_000
#: [run limits] An xlsx file | {MAX_XLSX_BYTES >> 20} MiB, or {MAX_XLSX_UNPACKED_BYTES >> 20} MiB
#: unpacked
MAX_XLSX_BYTES = 50 << 20
MAX_XLSX_UNPACKED_BYTES = 500 << 20

#: [row limits] A date | {FIRST_DATE.year} to {LAST_DATE.year}; a birth date from
#: {FIRST_BIRTH_DATE.year}
FIRST_DATE = date(1950, 1, 1)
FIRST_BIRTH_DATE = date(1900, 1, 1)
LAST_DATE = date(2099, 12, 31)

#: [row limits] An amount | Under {MAX_AMOUNT:,}
#: [run limits] All amounts together | Under {MAX_TURNOVER:,}
#: [row limits] One customer's charges | {MAX_CHARGES_PER_CUSTOMER:,}
# Together these three keep every sum of cents inside a long. They do the same for the sums from
# which features/billing.py computes the standard deviation of a customer's charges.
MAX_AMOUNT = 10**10
MAX_TURNOVER = 10**16
MAX_CHARGES_PER_CUSTOMER = 9_000_000

#: [run limits] Products, or a category's distinct values | {MAX_LABELS:,}
MAX_LABELS = 10_000
#: [report] Workbook: Movements (of the last twelve months), Restatements and Differences |
#: {MAX_LISTED_ROWS:,} rows each
MAX_LISTED_ROWS = 5_000
#: [run limits] Cutoffs | {MAX_CUTOFFS}
MAX_CUTOFFS = 240
MAX_LABEL_MONTHS = 120
