"""Writes the reference of flags, keys, outputs, thresholds and the API from their declarations.

Run `python -m tools.reference` after changing one. It rewrites the JSON Schema of churn.toml, and
each block of the docs that stands between `<!-- generated: NAME -->` and `<!-- end -->`.
"""
