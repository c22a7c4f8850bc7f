"""A file for each section. Its `blocks` yields nothing where the study gives it nothing to show."""
