"""Table files: reading them for the selection, and writing their kept rows as they came."""
