# The study behind docs/init-from.md. Pass the corpus with --data, and the model with --set init_from=MODEL.
name: init-from
sentences: auto
data: {sample: false}
seeds: 3
defaults: {vocabulary: 300}
systems:
  coverage:
    model: coverage
    documents: 200
    params: {epochs: 3, batch_size: 8, lr: 1e-2, validations: 1}
