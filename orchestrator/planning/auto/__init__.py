"""`leadsum run auto`: a study that is planned from the corpus, the hardware and the time."""
