"""Without training: how lead-biased is a corpus, and is a model worth training on it?"""

from orchestrator.audit.findings import audit

__all__ = ["audit"]
