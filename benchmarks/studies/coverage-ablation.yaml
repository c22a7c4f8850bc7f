# The coverage model, less one part at a time. Pass the corpus with --data.
name: coverage-ablation
sentences: auto
data: {sample: false}
defaults: {encoder: light, vocabulary: 300, epochs: 3, batch_size: 8, lr: 1e-2, validations: 1, members: 1}
systems:
  coverage: {model: coverage}
  no_priors: {model: coverage, params: {priors: false}}
  no_recurrence: {model: coverage, params: {recurrent: false}}
  rare_words_embedded: {model: coverage, params: {word_documents: 2, vocabulary: 5000}}
analyses:
  comparisons:
    - [no_priors, coverage]
    - [no_recurrence, coverage]
    - [rare_words_embedded, coverage]
