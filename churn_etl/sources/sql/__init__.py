"""Runs the SQL in a churn.toml on typed columns, and checks its conversions.

Start at `section_sql`.
"""
