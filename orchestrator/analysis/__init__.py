"""What the outputs say: results, statistics, the audit and evaluation."""
