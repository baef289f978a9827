"""Flags, commands, and what the terminal shows."""

from churn_etl.cli.etl import check, main

__all__ = ["check", "main"]
