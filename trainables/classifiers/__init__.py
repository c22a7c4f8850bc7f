"""Classifiers that decide whether the lead will do, and the routing built on them."""
