"""The results of a study, and the page and model cards that show them."""
