"""Models as people read them: text, pictures and the report page."""
