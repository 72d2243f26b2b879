"""A table in many files, in a folder or an object store."""
