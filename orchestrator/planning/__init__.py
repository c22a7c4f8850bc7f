"""From a study to its stages, and what they will cost. Nothing here writes or trains."""
