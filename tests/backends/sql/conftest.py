"""Real engines. PostgreSQL is started here, on a Unix socket in a temporary folder."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import psycopg
import pytest

# Debian keeps the server's programs off the PATH.
FOLDERS = [os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
PG_CTL = shutil.which("pg_ctl", path=os.pathsep.join(FOLDERS))


@contextmanager
def postgres():
    if PG_CTL is None:
        pytest.skip("PostgreSQL is not installed")
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        shutil.chown(folder, user or os.geteuid())

        def pg_ctl(*arguments):
            command = [PG_CTL, "--silent", "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder)

        pg_ctl("initdb", "-o", "--no-sync --auth=trust -U test -E UTF8 --locale=C")
        pg_ctl("start", "-l", f"{folder}/log", "-o", f"-F -h '' -k {folder}")
        try:
            with psycopg.connect(
                host=folder, user="test", dbname="postgres", autocommit=True
            ) as db:
                yield db
        finally:
            pg_ctl("stop", "-m", "immediate")


CONNECTIONS = {
    "duckdb": lambda: duckdb.connect(config={"threads": 1}),
    "sqlite": lambda: closing(sqlite3.connect(":memory:")),
    "postgres": postgres,
}


class Engine:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, types, rows, table="cases"):
        """Make a table of these rows, with a column of each of the `types` and a column `row`."""

        def name(text):
            return '"' + text.replace('"', '""') + '"'

        def literal(value):
            return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"

        columns = ", ".join(f"{name(n)} {kind}" for n, kind in ({"row": "INT"} | types).items())
        cells = ([number, *map(row.get, types)] for number, row in enumerate(rows))
        values = ", ".join(f"({', '.join(map(literal, each))})" for each in cells)
        self.connection.execute(f"DROP TABLE IF EXISTS {name(table)}")
        self.connection.execute(f"CREATE TABLE {name(table)} ({columns})")
        self.connection.execute(f"INSERT INTO {name(table)} VALUES {values}")

    def run(self, rules, table="cases", **options):
        """The columns of the rules' query, by name."""
        cursor = self.connection.execute(rules.to_sql(table, self.dialect, **options))
        names, rows = [each[0] for each in cursor.description], cursor.fetchall()
        assert len(set(names)) == len(names)
        rows.sort(key=lambda row: row[names.index("row")])
        return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


@pytest.fixture(scope="session", params=CONNECTIONS)
def engine(request):
    with CONNECTIONS[request.param]() as connection:
        yield Engine(request.param, connection)
