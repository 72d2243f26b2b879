"""One module for each selection method, on one base class."""
