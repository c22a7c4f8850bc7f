# The coverage model, with one setting for any corpus. Pass the corpus with --data.
name: coverage
sentences: auto
data: {sample: false}
systems:
  coverage:
    model: coverage
    params: {encoder: light, vocabulary: 300, epochs: 3, batch_size: 8, lr: 1e-2, validations: 2, neighbours: 32}
