"""The summarisers, a file or a folder for each, and the ensemble that combines them."""
