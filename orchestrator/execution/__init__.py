"""Carrying a plan out: the driver, the stage scheduler, and the executors that run jobs."""
