"""How far a study is: for the terminal, for `leadsum status` and for MLflow."""
