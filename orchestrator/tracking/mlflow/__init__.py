"""MLflow: a study's runs, the model registry and the UI. Nothing is imported here: see `moved`."""
