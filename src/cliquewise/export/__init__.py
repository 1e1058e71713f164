"""Models on their way out and in: files, SQL, text, pictures and the report."""
