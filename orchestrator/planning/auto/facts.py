"""What the plan is made from: the audit of the training documents, the hardware and the time."""

import statistics
from dataclasses import dataclass

from orchestrator.analysis.audit.bias import late_share
from orchestrator.analysis.audit.records import WholeDocuments
from orchestrator.analysis.audit.whole import whole_documents
from orchestrator.planning.hardware import Node
from orchestrator.planning.sizes import Sizes
from trainables.corpus.store import Corpus
from trainables.corpus.text.language import guess_language

_AUDITED_WORDS = 600_000
_LANGUAGE_DOCUMENTS = 15


@dataclass(frozen=True, kw_only=True)
class Facts:
    sizes: Sizes
    audit: WholeDocuments
    late_share: float  # % of the documents, by the labels that a lead classifier would learn
    language: str
    tokenizer: str
    cpus: float
    gpus: float
    seconds: float

    @classmethod
    def of(cls, corpus: Corpus, language: str | None, nodes: list[Node], seconds: float) -> "Facts":
        """No test document is looked at."""
        sizes, train = Sizes.of_corpus(corpus), corpus.split("train")
        audited = train.sample(max(100, int(_AUDITED_WORDS / max(sizes.words, 1))))
        sample = train.sample(_LANGUAGE_DOCUMENTS)
        texts = (" ".join(sample.document(index).sentences) for index in range(len(sample)))
        return cls(
            sizes=sizes,
            audit=whole_documents(corpus, [audited], corpus.sentences),
            late_share=late_share(train.proportion),
            language=language or statistics.mode(map(guess_language, texts)),
            tokenizer=corpus.tokenizer,
            cpus=sum(node.cpus * node.count for node in nodes),
            gpus=sum(node.gpus * node.count for node in nodes),
            seconds=seconds,
        )

    @property
    def core_seconds(self) -> float:
        return self.seconds * max(self.cpus, 1)
