# A real corpus on two cores, in about half an hour for 40,000 news articles.
name: laptop
seed: 0
sentences: 3 # K, the length of a summary; with `auto`, each model chooses
# max_sentences: 100 # to read only so many of each document, and not all of it
data: {sample: false} # add `path`, or pass --data

# What one trial takes. With more than one worker it runs under Ray Train.
resources: {workers: 1, gpus_per_worker: 0}

# Parameters for every system that they apply to.
defaults: {encoder: light, epochs: 2}

# A parameter is a value or a distribution: uniform, loguniform, integers, choice or grid.
# `start` is its value in the first trial. Trials train on a sample; each winner is retrained on all.
systems:
  coverage: # predicts what the reference will say
    model: coverage
    params: {vocabulary: 300, epochs: 3, batch_size: 8, lr: 1e-2, validations: 2}
  subset_ranker:
    model: subset_ranker
    trials: 4
    search: {documents: 6000, validation_documents: 2000, params: {epochs: 1}}
    params:
      epochs: 3
      layers: 2
      word_width: 48
      word_dropout: 0.25
      word_loss: 0.01
      weight_decay: 0.1
      temperature: {loguniform: [0.012, 0.05], start: 0.03}
      lr: {loguniform: [2e-3, 7e-3], start: 4e-3}
  banditsum: # the control: no auxiliary loss, and the same budget
    model: banditsum
    trials: 6
    search: &bandit_search {documents: 16000, validation_documents: 2000, params: {epochs: 1, validations: 4}}
    params:
      lr: {loguniform: [5e-4, 1e-2], start: 3e-3}
  banditsum_kl:
    model: banditsum
    trials: 6
    search: *bandit_search
    params:
      regularizer: kl
      beta: {loguniform: [5e-3, 0.1], start: 0.0095}
      lr: {loguniform: [5e-4, 1e-2], start: 3e-3}

# LeadClassifySum: a classifier sends each document to the lead or to the late specialist.
assembly:
  base: best # the system that routing has to beat
  sweep: banditsum_kl # the system whose sweep of T says which documents are late
  late:
    model: subset_ranker
    trials: 2
    search: {documents: 4000, validation_documents: 2000, params: {epochs: 1}}
    params:
      epochs: 1
      lr: {loguniform: [1e-3, 1e-2], start: 3e-3}
  classifier:
    trials: 12
    search: {documents: 12000, params: {epochs: 1}}
    params:
      architecture: {choice: [bilinear, concatenation], start: bilinear}
      target: {grid: [proportion, gain]} # the thesis's labels, or whether the lead beats `late`
      threshold: {uniform: [0.6, 0.9], start: 0.75, when: {target: proportion}}
      removal: {choice: [0, 0.2, 0.3, 0.5, 0.6], start: 0, when: {target: proportion}}
      lr: {loguniform: [5e-4, 1e-2], start: 3e-3}
