# BanditSum with no auxiliary loss, with KL and with entropy: the same budget each, then three fresh seeds.
name: regularizers
seeds: 3
max_sentences: 100
data: {sample: false}
defaults:
  encoder: light
  epochs: 1
  lr: {loguniform: [1e-3, 1e-2], start: 3e-3}
systems:
  banditsum:
    model: banditsum
    trials: 4
    search: &search {documents: 12000, validation_documents: 2000}
  banditsum_kl:
    model: banditsum
    trials: 4
    search: *search
    params:
      regularizer: kl
      beta: &beta {loguniform: [1e-3, 0.1], start: 0.0095}
  banditsum_entropy:
    model: banditsum
    trials: 4
    search: *search
    params: {regularizer: entropy, beta: *beta}
