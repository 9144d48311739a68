"""Import `database_url` into a conftest.py, and its tests run on SQLite and on PostgreSQL.

PostgreSQL needs DRIFTGATE_TEST_POSTGRES: the URL of a throwaway server, as .ci/run starts one.
"""

import os
import uuid
from contextlib import contextmanager

import pytest
from sqlalchemy import make_url

SERVER = os.environ.get("DRIFTGATE_TEST_POSTGRES")
KINDS = ["sqlite", "postgresql"] if SERVER else ["sqlite"]


def on_server(statement):
    import psycopg

    with psycopg.connect(SERVER, autocommit=True) as server:
        server.execute(statement)


@contextmanager
def new_database(kind):
    """The URL of an empty database. None is SQLite, in the home."""
    if kind == "sqlite":
        yield None
        return
    name = f"driftgate_test_{uuid.uuid4().hex}"
    on_server(f"CREATE DATABASE {name}")
    try:
        yield make_url(SERVER).set(database=name).render_as_string(hide_password=False)
    finally:
        on_server(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=KINDS)
def database_url(request):
    with new_database(request.param) as url:
        yield url
