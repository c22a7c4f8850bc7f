"""From text to an `Example`."""

import itertools

from trainables.corpus.document import Document
from trainables.corpus.example import Example
from trainables.corpus.marks import count_marks
from trainables.rouge.lcs import lcs_masks
from trainables.rouge.numbering import Alternative, number_words
from trainables.rouge.tokenizers import get_tokenizer, join


def analyse(document: Document, tokenizer: str, max_sentences: int | None = None) -> Example:
    """Tokenise a document, and align its sentences with each reference.

    Args:
        document: The text. A further reference that has no word is left out, since it can never be the best.
        tokenizer: `english` or `unicode`.
        max_sentences: How many of the first sentences to read; by default, all.
    """
    sentences, summaries = document.sentences[:max_sentences], [document.reference, *document.alternatives]
    hashes = get_tokenizer(tokenizer).hashes(join([*sentences, *itertools.chain(*summaries)]))
    words, bounds, stems, summary_words, summary_bounds = number_words(hashes, len(sentences))
    references, first = [], 0
    for summary in summaries:
        own = summary_bounds[first : first + len(summary) + 1]
        reference, reference_bounds = summary_words[own[0] : own[-1]], own - own[0]
        references.append(
            (reference, reference_bounds, lcs_masks(words, bounds, reference, reference_bounds))
        )
        first += len(summary)
    alternatives = tuple(Alternative(other, lcs) for other, _, lcs in references[1:] if len(other))
    return Example(
        words, bounds, stems, count_marks(sentences), *references[0], lambda: document, alternatives
    )
