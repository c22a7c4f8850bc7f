# The subset ranker, less one part at a time.
name: ablation
max_sentences: 100
data: {sample: false}
defaults: {encoder: light, epochs: 1, lr: 6e-3}
systems:
  subset_ranker: &ranker {model: subset_ranker, documents: 10000}
  no_pair_terms: {<<: *ranker, params: {pair_terms: false}}
  no_word_terms: {<<: *ranker, params: {word_terms: false}}
  sampled_20: {<<: *ranker, params: {candidates: sampled, samples: 20}}
  best_alone: {<<: *ranker, params: {candidates: best}}
analyses:
  comparisons:
    - [no_pair_terms, subset_ranker]
    - [no_word_terms, subset_ranker]
    - [sampled_20, subset_ranker]
    - [best_alone, subset_ranker]
