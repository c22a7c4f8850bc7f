# A tour in a few minutes on two cores. With no --data, it runs on the embedded synthetic sample.
name: demo
seed: 0
sentences: 3 # K, the length of a summary; with `auto`, each model chooses
# max_sentences: 100 # to read only so many of each document, and not all of it

# What one trial takes. With more than one worker it runs under Ray Train.
resources: {workers: 1, gpus_per_worker: 0}

# Parameters for every system that they apply to.
defaults: {encoder: light, epochs: 2, validations: 4}

# A parameter is a value or a distribution: uniform, loguniform, integers, choice or grid.
# `start` is its value in the first trial.
systems:
  banditsum: # the control: no auxiliary loss, and as many trials
    model: banditsum
    trials: 4
    params:
      lr: {loguniform: [1e-4, 1e-2], start: 3e-3}
  banditsum_kl:
    model: banditsum
    trials: 4
    params:
      regularizer: kl
      beta: {loguniform: [1e-4, 1], start: 0.0095}
      lr: {loguniform: [1e-4, 1e-2], start: 3e-3}
  subset_ranker:
    model: subset_ranker
    trials: 2
    params:
      temperature: {loguniform: [0.01, 0.1], start: 0.03}
  coverage: # predicts what the reference will say
    model: coverage
    params: {members: 1, vocabulary: 300, lr: 1e-2, validations: 2}

# LeadClassifySum: a classifier sends each document to the lead or to the late specialist.
assembly:
  base: best # the system that routing has to beat
  sweep: banditsum_kl # the system whose sweep of T says which documents are late
  late:
    model: banditsum
    trials: 2
    params:
      regularizer: kl
      lr: {loguniform: [1e-4, 1e-2], start: 3e-3}
  classifier:
    trials: 6
    params:
      architecture: {choice: [bilinear, concatenation], start: bilinear}
      target: {grid: [proportion, gain]} # the thesis's labels, or whether the lead beats `late`
      threshold: {uniform: [0.6, 0.9], start: 0.75, when: {target: proportion}}
      removal: {choice: [0, 0.2, 0.3, 0.5, 0.6], start: 0, when: {target: proportion}}
      lr: {loguniform: [1e-4, 1e-2], start: 3e-3}
