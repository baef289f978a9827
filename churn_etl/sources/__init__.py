"""Reads the user's tables, in any format and spelling, into DataFrames with standard columns.

Start at `reading.py`. It opens a table as parts (groups of files that are read the same way),
counts how the text in them is spelled, and converts each column to its standard type.
`configured_tables.py` does the same for a table in a churn.toml, and also runs the user's SQL.
"""
