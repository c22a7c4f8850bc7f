"""From text to an `Example`."""

from trainables.corpus.document import Document
from trainables.corpus.example import Example
from trainables.corpus.marks import count_marks
from trainables.rouge.lcs import lcs_masks
from trainables.rouge.numbering import number_words
from trainables.rouge.tokenizers import get_tokenizer, join


def analyse(document: Document, tokenizer: str, max_sentences: int | None = None) -> Example:
    sentences = document.sentences[:max_sentences]
    hashes = get_tokenizer(tokenizer).hashes(join([*sentences, *document.reference]))
    words, bounds, stems, reference, reference_bounds = number_words(hashes, len(sentences))
    lcs = lcs_masks(words, bounds, reference, reference_bounds)
    marks = count_marks(sentences)
    return Example(words, bounds, stems, marks, reference, reference_bounds, lcs, lambda: document)
