# The study behind docs/objective.md. Pass the corpus with --data, and the objective with --set.
name: objective
sentences: auto
data: {sample: false}
defaults: {epochs: 3, validations: 1, vocabulary: 300}
systems:
  coverage: {model: coverage, params: {members: 1, batch_size: 8, lr: 1e-2}}
  bertsum: {model: bertsum, params: {layers: 0}}
  banditsum: {model: banditsum}
