"""Traces a figure to its rows, keeps closed months as reported, and compares with another system.

`restated_customers.py` and `mrr_differences.py` are a run's queries. The other modules serve the
commands `explain` and `close`, which read published results, and must not import pyspark.
"""
