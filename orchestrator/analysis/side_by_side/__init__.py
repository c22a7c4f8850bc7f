"""`leadsum compare`: several systems on the same documents, from stored outputs or by running them."""
