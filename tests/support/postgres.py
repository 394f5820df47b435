"""A fresh database on the PostgreSQL server that TEST_POSTGRES_URL names."""

import contextlib
import os
import secrets

import pytest
from sqlalchemy import make_url


@contextlib.contextmanager
def postgres_database():
    server = os.environ.get("TEST_POSTGRES_URL")
    if not server:
        pytest.skip("PostgreSQL tests need TEST_POSTGRES_URL, which .ci/run sets")
    import psycopg

    name = f"test_{secrets.token_hex(6)}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
    try:
        yield make_url(server).set(database=name).render_as_string(hide_password=False)
    finally:
        with psycopg.connect(server, autocommit=True) as admin:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
