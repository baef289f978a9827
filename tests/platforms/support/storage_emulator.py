"""Runs gcp-storage-emulator, with what gcloud and the Hadoop connector need added."""

import json
import re

from gcp_storage_emulator import __main__ as command
from gcp_storage_emulator import server

read_data, close = server._read_data, server.Response.close


def read_gclouds_uploads_too(request, query):
    """gcloud puts the boundary in single quotes and ends lines with a bare line feed."""
    quoted = re.search(r"boundary='(.*)'", request.headers.get("Content-Type") or "")
    if not quoted:
        data = read_data(request, query)
        # An empty object is an object too.
        return b"" if data is None and query.get("uploadType") == ["media"] else data
    parts = (b"\n" + server._read_raw_data(request)).split(f"\n--{quoted[1]}".encode())[1:3]
    meta, content = (part.partition(b"\n\n")[2] for part in parts)
    return {"meta": json.loads(meta), "content": content, "content-type": "binary/octet-stream"}


def close_with_error_body(response):
    """The connector tells a missing object from a failure by the body, not the status."""
    if response.status >= 400 and not response._content:
        code, phrase = response.status.value, response.status.phrase
        response.json({"error": {"code": code, "message": phrase, "errors": []}})
    close(response)


def allow_closing_slash(routes):
    """The connector marks a folder by an empty object whose name ends in a slash."""
    return tuple((pattern.replace(".*[^/]+", ".+"), handlers) for pattern, handlers in routes)


if __name__ == "__main__":
    server._read_data = read_gclouds_uploads_too
    server.Response.close = close_with_error_body
    server.HANDLERS = allow_closing_slash(server.HANDLERS)
    command.main()
