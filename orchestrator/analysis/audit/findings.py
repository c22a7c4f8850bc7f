"""The audit of a prepared corpus, from its parts."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import cast

import numpy as np

from orchestrator.analysis.audit import bias
from orchestrator.analysis.audit.advice import advise
from orchestrator.analysis.audit.candidates import candidate_statistics
from orchestrator.analysis.audit.checks import run_checks, warnings_of
from orchestrator.analysis.audit.leads import best_lead, lead_curve
from orchestrator.analysis.audit.records import Audit, UnreadText
from orchestrator.analysis.audit.verdict import verdict
from orchestrator.analysis.audit.whole import whole_documents
from trainables.corpus.store import Corpus, Split
from trainables.rouge.oracle import oracle_is_exact
from trainables.rouge.scores import Scores


def audit_corpus(corpus: Corpus, parts: Mapping[str, Split], command: str) -> Audit:
    """Every finding on `parts`. The best lead and the advice come from the corpus, whichever parts those are.

    Args:
        corpus: The prepared corpus.
        parts: The documents to audit, by the name of their split.
        command: The command that would train on this corpus.
    """
    splits = list(parts.values())
    lead, oracle = _joined([s.lead for s in splits]), _joined([s.oracle for s in splits])
    assert oracle.picks is not None
    proportion = np.concatenate([split.proportion for split in splits])
    sentence_counts = np.concatenate([split.sentence_counts for split in splits]).tolist()
    unread = sum((split.unread for split in splits[1:]), splits[0].unread)
    everything = parts.keys() == corpus.parts.keys()
    skipped = [entry for entry in corpus.description["skipped"] if everything or entry["part"] in parts]
    best = best_lead(corpus)
    whole = whole_documents(corpus, splits, best["k"] if best else corpus.sentences)
    checks = run_checks(corpus, parts)
    warnings = warnings_of(checks, unread, corpus.max_sentences)
    return {
        "documents": len(lead),
        "skipped": len(skipped),
        "skipped_documents": skipped,
        "sentences": corpus.sentences,
        "max_sentences": corpus.max_sentences,
        "tokenizer": corpus.tokenizer,
        "unread": cast(UnreadText, asdict(unread)),
        "lead": lead.summary(),
        "oracle": oracle.summary(),
        "headroom": float(oracle.mean.mean() - lead.mean.mean()),
        "inexact_oracles": sum(not oracle_is_exact(n, corpus.sentences) for n in sentence_counts),
        "splits": {
            name: {"lead": s.lead.summary(), "oracle": s.oracle.summary()} for name, s in parts.items()
        },
        "lead_k": lead_curve(corpus, splits),
        "best_k": best,
        "whole_documents": whole,
        "late_share": bias.late_share(proportion),
        "no_proportion": int(np.isnan(proportion).sum()),
        "proportion_histogram": bias.histogram(proportion),
        "oracle_positions": bias.positions(oracle.picks),
        "class_balance": bias.class_balance(proportion),
        "candidates": candidate_statistics(max(splits, key=len), corpus.sentences),
        "checks": checks,
        "warnings": warnings,
        "verdict": verdict(whole, len(lead), checks, warnings),
        "advice": advise(corpus, command),
    }


def _joined(scores: Sequence[Scores]) -> Scores:
    picks = np.concatenate([s.picks for s in scores if s.picks is not None])
    return Scores(np.concatenate([s.counts for s in scores]), picks)
