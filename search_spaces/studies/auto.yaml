# The best model that the time allows. `leadsum run auto` adds to this what suits the corpus and the hardware.
name: auto
time: 15m
sentences: auto
max_sentences: auto
data: {sample: false} # add `path`, or pass --data

# A model that `init_from` names brings its own values of these.
defaults:
  vocabulary: 300
  members: 1 # the ensemble averages the trials instead

systems:
  coverage:
    model: coverage
    trials: 60 # at most: the time usually ends the search
    search: {pruning: false, own_seeds: true} # a trial that does not win may still serve the ensemble
    params:
      epochs: 3
      batch_size: 8
      validations: 1
      lr: {loguniform: [6e-3, 1.4e-2], start: 1e-2}
      word_dropout: {uniform: [0.1, 0.4], start: 0.2}
      weight_decay: {loguniform: [5e-3, 0.1], start: 0.01}

ensemble: {candidates: 6}
prefer_lead: true
