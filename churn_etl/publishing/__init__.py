"""Writes a run's outputs so that readers see all the old results or all the new ones.

`publication.py` is the entry point. A run publishes in four steps:

1. It writes to `_churn-etl-staging-<run id>/`.
2. It records its plan in `manifest.json.unfinished`, and renames the manifest to
   `manifest.json.withdrawn`.
3. It sets each old output aside as `_churn-etl-old-<name>.<run id>`, and moves the new one in.
4. It writes the new manifest, and then deletes the old outputs.
"""
