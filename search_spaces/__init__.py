"""The study file: its schema, its distributions and the built-in studies."""
