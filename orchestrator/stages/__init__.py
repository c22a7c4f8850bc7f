"""The steps of a study. Each is a function from stored inputs to stored outputs."""
