"""Tables, queries and migrations, the same for SQLite and PostgreSQL."""
