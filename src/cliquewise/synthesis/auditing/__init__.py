"""The measures of an audit: whether synthetic rows from any tool leak, and how faithful they are."""
