"""Read users' files as they come.

A path stands for `sources`, of which `folders` pairs articles with their summaries. `formats` reads a source
as `records`, and `documents` and `summaries` make sentences of those with `trainables.text`.
"""

from trainables.corpus.readers.documents import read_corpus, read_documents, read_inputs, read_split
from trainables.corpus.readers.records import ReadOptions
from trainables.corpus.readers.sources import corpus_files
from trainables.corpus.readers.summaries import SummaryText, read_summaries

__all__ = [
    "ReadOptions",
    "SummaryText",
    "corpus_files",
    "read_corpus",
    "read_documents",
    "read_inputs",
    "read_split",
    "read_summaries",
]
