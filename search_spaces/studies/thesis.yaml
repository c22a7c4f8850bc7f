# Grenander (2020), chapters 3 and 4, at the thesis's settings. It needs GPUs: see --dry-run first.
# The thesis starts from 100-d GloVe. Name your copy: --set defaults.glove=glove.6B.100d.txt
name: thesis
seed: 0
sentences: 3
max_sentences: 100 # read of each article
seeds: 3 # each winner is retrained, since the gain at stake is 0.15
data: {sample: false}
resources: {workers: 1, gpus_per_worker: 1}

defaults: {schedule: constant, weight_decay: 0, gradient_norm: 1}

systems:
  # Chapter 3: the BiLSTM, one document an update.
  banditsum: # the control gets as many trials as the search of beta
    model: banditsum
    trials: 8
    params: &bilstm
      encoder: bilstm
      units: 200
      epochs: 4
      batch_size: 1
      momentum: 0
      lr: {loguniform: [2e-5, 5e-4], start: 1e-4}
  banditsum_kl:
    model: banditsum
    trials: 8
    params:
      <<: *bilstm
      regularizer: kl
      beta: &beta {loguniform: [1e-4, 1], start: 0.0095}
  banditsum_entropy:
    model: banditsum
    trials: 8
    params: {<<: *bilstm, regularizer: entropy, beta: *beta}
  banditsum_pretrain:
    model: banditsum
    params: {<<: *bilstm, pretrain_epochs: 1, lr: 1e-4}
  kl_only:
    model: banditsum
    params: {<<: *bilstm, regularizer: kl, policy_gradient: false, lr: 1e-4}

  # Chapter 4: BERT, cut at 512 tokens as in the thesis. `overflow: windows` reads the whole article.
  banditsum_bert:
    model: banditsum
    trials: 4
    resources: &several {max_workers: 4} # under Ray Train where the cluster has the GPUs, else on one
    params: &bert
      encoder: transformer
      pretrained: google-bert/bert-base-uncased
      window: 512
      overflow: truncate
      epochs: 6
      batch_size: 16
      lr: {loguniform: [1e-6, 1e-4], start: 1e-5}
  banditsum_bert_kl:
    model: banditsum
    trials: 4
    resources: *several
    params: {<<: *bert, regularizer: kl, beta: *beta}

assembly:
  base: banditsum_bert
  sweep: banditsum_kl # Figure 4.1
  late: {model: banditsum, trials: 4, resources: *several, params: {<<: *bert, epochs: 10}}
  early: {model: banditsum, trials: 4, resources: *several, params: {<<: *bert, epochs: 5}}
  classifier: # Tables 4.1 and 4.2: two learning rates for each architecture and removal
    trials: 40
    resources: *several
    params:
      <<: &classifier {<<: *bert, epochs: 3, reader: lstm, hidden: 256, threshold: 0.75}
      architecture: {grid: [bilinear, concatenation, separate, no_lead]}
      removal: {grid: [0, 0.2, 0.3, 0.5, 0.6]}
  classifiers: # the regularisers of section 4.5.2
    classifier_weight_decay:
      trials: 4
      resources: *several
      params: {<<: *classifier, weight_decay: {loguniform: [1e-3, 1], start: 0.1}}
    classifier_halved: {trials: 2, resources: *several, params: {<<: *classifier, hidden: 128}}
    classifier_pca: {trials: 2, resources: *several, params: {<<: *classifier, pca: 300, pca_after: 1}}
    classifier_frozen:
      trials: 4
      resources: *several
      params: {<<: *classifier, frozen: true, lr: {loguniform: [1e-5, 1e-2], start: 1e-3}}
