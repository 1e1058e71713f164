"""SQLite, DuckDB and PostgreSQL behind one face, for counting and for inference."""
