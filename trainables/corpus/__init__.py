"""Documents, from the files users bring to the prepared store."""
