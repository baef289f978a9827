"""Reads and builds manifest.json, the record of what an output prefix holds.

An output is **stale** if an earlier run wrote it and the latest run did not.
An output's **listed path** is its path as the manifest spells it: see `listed_path`.
docs/reference/publishing.md gives the format.
"""

import json
import platform
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timezone
from typing import Any

from churn_etl.engine.failures import root_cause
from churn_etl.engine.paths import base_name, child, parent, shown
from churn_etl.engine.storage import Storage
from churn_etl.errors import ChurnError
from churn_etl.redaction import HIDDEN, redact, redact_all
from churn_etl.version import VERSION

FORMAT_VERSION = 1
# How every manifest of ours begins.
_START = b'{\n  "format_version"'


def read_manifest(storage: Storage, path: str) -> dict[str, Any]:
    """Returns the manifest in today's format, or {} if there is none or it is another program's.

    It raises a ChurnError if the file cannot be read, is damaged, or is from a later release.
    """
    try:
        content = storage.read_if_present(path)
    except Exception as error:
        raise _unreadable(path, root_cause(error), "Check that this user may read it") from error
    if content is None:
        return {}
    try:
        manifest = json.loads(content)
    except ValueError as error:
        # A blank file, or one that starts as ours do, is a damaged manifest and no stranger's file.
        if (
            content.strip(b"\0")
            and b'"format_version"' not in content
            and not _START.startswith(content)
        ):
            return {}
        raise _unreadable(path, f"it is cut short or damaged ({error})", "Restore it") from error
    if not (isinstance(manifest, dict) and {"format_version", "run_id"} <= manifest.keys()):
        return {}
    if manifest["format_version"] != FORMAT_VERSION:
        raise _unreadable(path, "a later release wrote it", "Upgrade churn-etl")
    try:
        listed_outputs(_upgrade(manifest))
    except (KeyError, TypeError, AttributeError) as error:
        raise _unreadable(path, "its list of outputs is damaged", "Restore it") from error
    return manifest


def _upgrade(manifest: dict[str, Any]) -> dict[str, Any]:
    """Adds, in place, the keys that a manifest of an earlier release lacks."""
    for output in [*manifest["outputs"], *manifest.setdefault("stale", [])]:
        output.setdefault("fingerprints", None)
    return manifest


def _unreadable(path: str, cause: str, remedy: str) -> ChurnError:
    return ChurnError(
        f"Cannot read {shown(path)}: {cause}.\n{remedy}; or, to forget the earlier runs, delete it"
        " and pass --output-mode overwrite."
    )


def listed_outputs(manifest: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Returns the current and the stale outputs, by their listed paths.

    Each entry also has the `run_id`, `money_type` and `as_of` of the run that wrote it.
    """
    if not manifest:
        return {}
    run = {
        "run_id": manifest["run_id"],
        "money_type": manifest.get("options", {}).get("money_type"),
        "as_of": manifest.get("options", {}).get("as_of"),
    }
    outputs = [*(output | run for output in manifest["outputs"]), *manifest["stale"]]
    return {output["path"]: output for output in outputs}


def listed_path(manifest_path: str, path: str) -> str:
    """Returns the path as a manifest lists it: relative if possible, so the folder can be moved."""
    return redact(path.removeprefix(child(parent(manifest_path), "")))


def build_manifest(
    storage: Storage,
    path: str,
    *,
    run_id: str,
    spark_version: str,
    outputs: Mapping[str, Mapping[str, object]],
    previous: Mapping[str, Any],
    details: Mapping[str, object],
) -> dict[str, Any]:
    """Returns the new manifest. Earlier outputs that this run did not write are listed as stale.

    `path` is the manifest's own. `outputs` has each output's entries, such as `rows`, by its full
    path. `previous` is the last manifest, or {}. `details` are further keys for the top level.
    """
    folder = child(parent(path), "")
    current = {listed_path(path, output): output for output in sorted(outputs)}
    return {
        "format_version": FORMAT_VERSION,
        "run_id": run_id,
        "published_at": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "versions": {
            "churn_etl": VERSION,
            "spark": spark_version,
            "python": platform.python_version(),
        },
        "outputs": [
            {"name": base_name(output), "path": listed, **outputs[output]}
            for listed, output in current.items()
        ],
        "stale": [
            output
            for listed, output in listed_outputs(previous).items()
            if listed not in current and _may_exist(storage, folder, listed)
        ],
        **redact_all(details),
    }


def _may_exist(storage: Storage, folder: str, listed: str) -> bool:
    """Returns False only if the output with this listed path is known to be gone."""
    # Do not look on another file system, to which this run may have no access. Nor can a path be
    # looked up if a secret in it was hidden.
    if (":/" in listed and not listed.startswith("file:")) or HIDDEN in listed:
        return True
    with suppress(PermissionError):
        return storage.exists(listed if ":/" in listed else folder + listed)
    return True
