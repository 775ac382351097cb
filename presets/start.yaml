# The study's settings. docs/parameters.md explains each key.
format: 2
preset: demo
demo:
  demo_paste: {swap: paste, seed: 0}
  demo_blend: {swap: blend, seed: 1}
  demo_poisson: {swap: poisson, seed: 2}
linked: {}
datasets:
  demo_paste: {root: data/demo/demo_paste, layout: celebdf, looks: false}
  demo_blend: {root: data/demo/demo_blend, layout: celebdf, looks: false}
  demo_poisson: {root: data/demo/demo_poisson, layout: celebdf, looks: false}
train_on:
  resnet: [demo_paste, demo_blend, demo_poisson]
  ganomaly: [demo_paste, demo_blend, demo_poisson]
  selfblend: [demo_paste, demo_blend, demo_poisson]
baselines: []
models: {}
pools: {}
robustness: {}
