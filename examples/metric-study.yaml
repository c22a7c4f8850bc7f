# leadsum run examples/metric-study.yaml [--data PATH]
name: metric-example
plugins: [metric.py] # every metric in it is reported
objective: character_f1 # and this one chooses the trials and the system; without this line, ROUGE does
defaults: {epochs: 2}
systems:
  banditsum:
    model: banditsum
    trials: 3
    params:
      lr: {loguniform: [1e-3, 3e-2]}
ensemble: {}
