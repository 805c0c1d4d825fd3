"""Counts an export's items by their type attribute. The schema is given, so DuckDB reads that attribute only."""

import json
import sys

import duckdb

QUERY = """
    SELECT coalesce(Item.EntityType.S, ''), count(*)
    FROM read_json(?, format = 'newline_delimited', columns = {Item: 'STRUCT(EntityType STRUCT(S VARCHAR))'})
    GROUP BY ALL
"""

database = duckdb.connect(config={"autoinstall_known_extensions": False})
database.execute("SET enable_progress_bar = false")
print(json.dumps(dict(database.execute(QUERY, [f"{sys.argv[1]}/**/*.json.gz"]).fetchall())))
