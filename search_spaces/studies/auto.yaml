# The best model that the time allows. `leadsum run auto` adds to this what suits the corpus and the hardware.
name: auto
time: 15m
sentences: auto
max_sentences: auto
data: {sample: false} # add `path`, or pass --data

# A model that `init_from` names brings its own values of these.
defaults:
  vocabulary: 300
  members: 1

systems:
  coverage:
    model: coverage
    trials: 60 # at most: the time usually ends the search
    search: {pruning: false, own_seeds: true, patience: 6}
    params:
      batch_size: 8
      validations: 1
      word_width: {choice: [32, 64], start: 32}
      epochs: {integers: [2, 5], start: 3}
      lr: {loguniform: [4e-3, 1.4e-2], start: 1e-2}
      word_dropout: {uniform: [0.1, 0.4], start: 0.2}
      affinity_loss: {loguniform: [2, 15], start: 5}
      bigram_loss: {loguniform: [0.4, 2.5], start: 1}
    portfolio:
      - {word_width: 32}
      - {word_width: 64, lr: 6e-3}

prefer_lead: true
