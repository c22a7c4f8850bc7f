# Grenander (2020), section 3.2: BanditSum trained on five orders of the sentences, and scored on each.
# On a CPU: --set 'defaults={encoder: light}' --set resources.gpus_per_worker=0
# The thesis starts from 100-d GloVe. Name your copy: --set defaults.glove=glove.6B.100d.txt
name: perturbations
seed: 0
sentences: 3
max_sentences: 100 # read of each article
data: {sample: false}
resources: {workers: 1, gpus_per_worker: 1}

defaults:
  encoder: bilstm
  units: 200
  epochs: 4
  batch_size: 1
  lr: 1e-4
  schedule: constant
  momentum: 0
  weight_decay: 0

systems:
  banditsum: {model: banditsum}
  banditsum_random: {model: banditsum, perturbation: random}
  banditsum_reverse: {model: banditsum, perturbation: reverse}
  banditsum_insert_lead: {model: banditsum, perturbation: insert_lead}
  banditsum_insert_lead3: {model: banditsum, perturbation: insert_lead3}

analyses:
  perturbations: [banditsum]
