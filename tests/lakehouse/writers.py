"""Writes tables with deltalake and pyiceberg, and reads ours. Runs in their own environment.

usage: writers.py FUNCTION ARGUMENT...; prints the function's result as JSON.
"""

import json
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog


def with_ghosts(rows):
    """The rows, and copies for other customers that will be deleted again."""
    ghosts = pc.binary_join_element_wise("ghost", rows["customerID"], "-")
    return pa.concat_tables([rows, rows.set_column(0, "customerID", ghosts)])


def delta(source, target, *partition_by):
    """Overwritten once, and with deleted rows."""
    rows = with_ghosts(pq.read_table(source))
    for _ in range(2):
        write_deltalake(target, rows, mode="overwrite", partition_by=list(partition_by) or None)
    DeltaTable(target).delete("\"customerID\" LIKE 'ghost%'")
    return DeltaTable(target).version()


def catalog(folder):
    return SqlCatalog("lake", uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")


def iceberg(source, target, *partition_by):
    """The same, as `lake.shop.<name>` in a catalog beside it."""
    rows, target = with_ghosts(pq.read_table(source)), Path(target)
    lake = catalog(target.parent)
    lake.create_namespace_if_not_exists("shop")
    table = lake.create_table(f"shop.{target.stem}", rows.schema, location=f"file://{target}")
    with table.update_spec() as spec:
        for column in partition_by:
            spec.add_identity(column)
    table.append(rows)
    table.overwrite(rows)
    table.delete("customerID LIKE 'ghost%'")
    return table.current_snapshot().snapshot_id


def empty_delta(path):
    DeltaTable(path).delete()


def empty_iceberg(path):
    catalog(Path(path).parent).load_table(f"shop.{Path(path).stem}").delete()


def delta_to_parquet(source, target, version=None):
    table = DeltaTable(source, version=version and int(version))
    # The pyarrow engine reads through Python from its own threads, which can abort the exit.
    pq.write_table(table.to_pyarrow_table(engine="datafusion"), target)
    return table.version()


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
