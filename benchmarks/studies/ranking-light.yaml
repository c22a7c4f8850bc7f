# The systems of the built-in `ranking` study, all on the light encoder and the same 8,000 documents.
name: ranking-light
max_sentences: 100
data: {sample: false}
defaults: {encoder: light, epochs: 1, lr: 3e-3}
systems:
  bertsum: # many passes, so that Figure 3 has a chance to show overfitting
    model: bertsum
    documents: 8000
    params: {epochs: 6, validations: 12, feedforward: 128, schedule: noam, warmup_steps: 300}
  matchsum: &matchsum
    model: matchsum
    documents: 8000
    inputs: {extractor: bertsum}
  matchsum_early: {<<: *matchsum, params: {checkpoint: early}}
  summary_ranker: &ranker # two epochs, or the fixed candidates would never be seen twice
    model: summary_ranker
    documents: 8000
    params: {epochs: 2}
  summary_ranker_fixed: {<<: *ranker, params: {epochs: 2, randomized: false}}
  subset_ranker: {model: subset_ranker, documents: 8000, params: {epochs: 2}}
analyses:
  ranking: {documents: 1000}
  comparisons: [[subset_ranker, summary_ranker]]
