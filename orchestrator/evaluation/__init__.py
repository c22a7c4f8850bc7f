"""How good summaries are: the documents that they are scored on, their scores, statistics, and the audit."""
