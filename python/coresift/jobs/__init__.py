"""Whole jobs on a stored table, which the command line only parses options for and words."""
