"""Keeping a ledger's text out of `pg_stats`, where ANALYZE puts samples of whole values that outlive their rows."""

import contextlib

import psycopg

from acmctl.memory.storage.postgres.connections import Connection

_PRIVATE_COLUMNS = {
    ("acmctl_events", "line"): "text",
    ("acmctl_events", "card"): "bytea",
    ("acmctl_tags", "tag"): "bytea",
    ("acmctl_vectors", "vector"): "bytea",
}


def stop_sampling(connection: Connection) -> None:
    """Drop the samples, and take no more. This does nothing if that is done, or if the tables are another role's."""
    sql = "SELECT FROM pg_attribute WHERE attrelid = %s::regclass AND attname = %s AND attstattarget = 0"
    for column in _PRIVATE_COLUMNS:
        if not connection.execute(sql, column).fetchall() or column in _sampled_columns(connection):
            with contextlib.suppress(psycopg.errors.InsufficientPrivilege, psycopg.errors.FeatureNotSupported):
                connection.execute(f"SET LOCAL lock_timeout = '20s'; {_statement_to_stop_sampling(*column)}")
            connection.commit()  # holding two tables at once could deadlock with a reader


def statements_to_drop_samples(connection: Connection) -> list[str]:
    """Return what the tables' owner must run so that no sample is left."""
    return [_statement_to_stop_sampling(*column) for column in _sampled_columns(connection)]


def _sampled_columns(connection: Connection) -> list[tuple[str, str]]:
    """Return the table and name of each column with a ledger's text of which `pg_stats` has samples."""
    sql = "SELECT tablename, attname FROM pg_stats WHERE schemaname = current_schema() AND tablename LIKE 'acmctl%'"
    return sorted(_PRIVATE_COLUMNS.keys() & connection.execute(sql).fetchall())


def _statement_to_stop_sampling(table: str, column: str) -> str:
    """Return the SQL that stops a column's sampling. Setting its own type drops the samples and rewrites nothing."""
    same_type = _PRIVATE_COLUMNS[table, column]
    return f"ALTER TABLE {table} ALTER {column} TYPE {same_type}, ALTER {column} SET STATISTICS 0;"
