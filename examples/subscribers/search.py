"""Keeps a searchable copy of the orders' titles in SQLite. Usage: search.py QUEUE_URL DATABASE [WORDS]"""

import sqlite3
import sys

from versions import Version, drain

# A deleted item keeps its row in `versions`, or a late event would bring it back. A sequence number can have 40 digits.
SCHEMA = """
CREATE TABLE IF NOT EXISTS versions (id INTEGER PRIMARY KEY, key TEXT UNIQUE, sequence TEXT);
CREATE VIRTUAL TABLE IF NOT EXISTS titles USING fts5(key UNINDEXED, title);
"""
NOTE_VERSION = """
INSERT INTO versions (key, sequence) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET sequence = excluded.sequence RETURNING id
"""


class Search:
    def __init__(self, path: str) -> None:
        self.database = sqlite3.connect(path)
        self.database.executescript(SCHEMA)

    def apply(self, version: Version) -> None:
        with self.database as database:
            database.execute("BEGIN IMMEDIATE")
            known = database.execute("SELECT sequence FROM versions WHERE key = ?", [version.key]).fetchone()
            if known and int(known[0]) >= version.sequence:
                return
            [(row,)] = database.execute(NOTE_VERSION, [version.key, str(version.sequence)]).fetchall()
            database.execute("DELETE FROM titles WHERE rowid = ?", [row])
            if version.item is not None:
                values = [row, version.key, str(version.item.get("title", ""))]
                database.execute("INSERT INTO titles (rowid, key, title) VALUES (?, ?, ?)", values)

    def find(self, words: str) -> list[tuple[str, str]]:
        # Quoted, so that a user's words are never read as operators.
        phrase = '"' + words.replace('"', '""') + '"'
        return self.database.execute("SELECT key, title FROM titles(?) ORDER BY rank", [phrase]).fetchall()


if __name__ == "__main__":
    queue, path, *words = sys.argv[1:]
    search = Search(path)
    drain(queue, search.apply)
    for key, title in search.find(" ".join(words)):
        print(key, title)
