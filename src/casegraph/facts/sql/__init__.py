"""The facts database: one set of tables on SQLite, Oracle and PostgreSQL."""
