"""The record of what a prefix holds. docs/publishing.md gives the format."""

import json
import platform
from collections.abc import Mapping
from datetime import datetime, timezone
from typing import Any

from churn_etl.engine.paths import base_name, child, parent
from churn_etl.engine.storage import Storage
from churn_etl.redaction import HIDDEN, redact, redact_all
from churn_etl.version import VERSION

FORMAT_VERSION = 1


def read_manifest(storage: Storage, path: str) -> dict[str, Any]:
    """Empty if there is none, or if the file is not ours."""
    try:
        manifest = json.loads(storage.read_if_present(path) or b"")
    except ValueError:
        return {}
    return manifest if isinstance(manifest, dict) and "format_version" in manifest else {}


def listed_path(manifest_path: str, path: str) -> str:
    """Relative if it lies in the manifest's folder, so that the folder can be moved."""
    return redact(path.removeprefix(child(parent(manifest_path), "")))


def build_manifest(
    storage: Storage,
    path: str,
    *,
    run_id: str,
    spark_version: str,
    rows: Mapping[str, int | None],
    table_versions: Mapping[str, int],
    previous: Mapping[str, Any],
    details: Mapping[str, object],
) -> bytes:
    folder = child(parent(path), "")
    outputs = [
        {"name": base_name(output), "path": listed_path(path, output), "rows": count}
        | ({"version": table_versions[output]} if output in table_versions else {})
        for output, count in sorted(rows.items())
    ]
    current = {output["path"] for output in outputs}
    earlier = [
        *({**output, "run_id": previous.get("run_id")} for output in previous.get("outputs", [])),
        *previous.get("stale", []),
    ]
    manifest = {
        "format_version": FORMAT_VERSION,
        "run_id": run_id,
        "published_at": datetime.now(timezone.utc).isoformat(timespec="seconds"),
        "versions": {
            "churn_etl": VERSION,
            "spark": spark_version,
            "python": platform.python_version(),
        },
        "outputs": outputs,
        "stale": [
            output
            for output in earlier
            if output["path"] not in current and _may_exist(storage, folder, output["path"])
        ],
        **redact_all(details),
    }
    return f"{json.dumps(manifest, indent=2)}\n".encode()


def _may_exist(storage: Storage, folder: str, listed: str) -> bool:
    # This run may have no access to another file system, so it does not ask there.
    if (":/" in listed and not listed.startswith("file:")) or HIDDEN in listed:
        return True
    return storage.exists(listed if ":/" in listed else folder + listed)
