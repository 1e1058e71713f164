"""Tables whose rows stay where they are: in large files, in a database, or on Dask workers."""
