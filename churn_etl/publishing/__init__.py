"""Staging, the lease, table formats and the manifest."""
