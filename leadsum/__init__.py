"""leadsum."""
