# The two heavy encoders, as far as one core takes them in minutes. Nothing but the encoder reads the words.
# Name a GloVe file: --set systems.bilstm.params.glove=glove.6B.50d.txt
name: encoders
max_sentences: 100
data: {sample: false}
defaults: {epochs: 1, batch_size: 8, word_terms: false}
systems:
  bilstm:
    model: subset_ranker
    documents: 4000
    params: {encoder: bilstm, lr: 1e-3}
  tiny_bert:
    model: subset_ranker
    documents: 5000
    params:
      encoder: transformer
      pretrained: google/bert_uncased_L-2_H-128_A-2
      window: 128
      pooling: mean
      pretrained_dropout: 0
      pretrained_lr: 3e-4
      lr: 2e-3
  frozen_banditsum_kl: &frozen # the vectors are computed once, for both
    model: banditsum
    documents: 20000
    params:
      <<: &vectors
        encoder: transformer
        pretrained: google/bert_uncased_L-2_H-128_A-2
        window: 128
        pooling: mean
        frozen: true
        batch_size: 16
        epochs: 3
      regularizer: kl
  frozen_bertsum:
    <<: *frozen
    model: bertsum
    params: {<<: *vectors, epochs: 2, lr: 1e-3, layers: 1, feedforward: 256, layer_dropout: 0}
