"""From a table and its metadata to an aligned, filtered and coded study."""
