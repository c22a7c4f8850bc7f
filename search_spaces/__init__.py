"""The study schema, its distributions and the built-in studies. Importing this package imports nothing."""
