"""A study's jobs on Ray: Tune runs the trials, Train those with several workers, the autoscaler adds nodes.

Ray reads some of its settings as it is imported, among them the one that keeps it on loopback. So
`executor` and `connection` import it only once those are set, and the other modules are imported later.
"""
