# leadsum run examples/plugin-study.yaml [--data PATH]
name: plugin-example
plugins: [plugin.py] # relative to this file
defaults: {epochs: 2, lr: 0.01}
systems:
  regressor: # the plug-in's summariser, on its encoder
    model: rouge_regressor
    trials: 2
    params:
      encoder: hashed_words
      width: {grid: [16, 32]}
  away_from_the_lead: # a built-in summariser, with the plug-in's loss
    model: banditsum
    params: {regularizer: lead_share, beta: 0.01}
assembly:
  late: {model: banditsum}
  classifier: {model: opening_classifier}
