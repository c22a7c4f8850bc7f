"""Plans a study and carries it out: stages, search, storage, tracking and the report."""
