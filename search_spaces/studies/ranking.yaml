# Saravanan et al. (2021) at the paper's settings, and the subset ranker. It needs GPUs: see --dry-run first.
name: ranking
seed: 0
sentences: 3
max_sentences: 100 # read of each article
data: {sample: false}
# A trial runs under Ray Train on up to four GPUs where the cluster has them, and else on one.
resources: {workers: 1, max_workers: 4, gpus_per_worker: 1}

defaults:
  encoder: transformer
  pretrained: google-bert/bert-base-uncased
  window: 512
  overflow: truncate # as in the paper; `windows` reads the whole article
  batch_size: 32
  micro_batch: 8
  lr: 2e-5
  schedule: noam
  warmup_steps: 10000
  weight_decay: 0

systems:
  bertsum: # validated every 1,000 steps, for Figure 2
    model: bertsum
    params: {steps: 50000, validations: 50, layers: 2, heads: 8, feedforward: 2048}
  matchsum:
    model: matchsum
    inputs: {extractor: bertsum}
    params: {checkpoint: best, epochs: 2, validations: 8}
  matchsum_early: # on the candidates of BertSum's first validation
    model: matchsum
    inputs: {extractor: bertsum}
    params: {checkpoint: early, epochs: 2, validations: 8}
  summary_ranker:
    model: summary_ranker
    params: &ranker {randomized: true, hidden: 768, epochs: 4, validations: 8}
  summary_ranker_fixed:
    model: summary_ranker
    params: {<<: *ranker, randomized: false}
  subset_ranker:
    model: subset_ranker
    params: {epochs: 4, validations: 8, lr: 1e-3, pretrained_lr: 2e-5}

analyses:
  ranking: {documents: 2000, pool: 120}
