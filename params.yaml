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
frames:
  per_video: 4
  store: index
faces:
  backend: torch
  min_size: 40
  min_confidence: 0.9
  max_size: 384
  max_unreadable: 0.2
split:
  by: person
  test: 0.2
  val: 0.1
  seed: 0
train:
  backbone: resnet50.tv_in1k
  pretrained: true
  pool: own
  tune: all
  freeze_stats: true
  optimizer: adamw
  lr: 0.00001
  weight_decay: 0.01
  schedule: cosine
  clip: 0.0
  epochs: 2
  patience: 0
  epoch_faces: all
  track_faces: all
  batch_size: 32
  image_size: 64
  margin: 1.3
  square: true
  min_crop: 0.8
  flip: true
  score_mirrored: false
  texture: false
  precision: fp32
  seed: 0
ganomaly:
  lr: 0.0002
  epochs: 5
  patience: 0
  epoch_faces: all
  track_faces: all
  batch_size: 16
  image_size: 32
  width: 64
  latent: 100
  margin: 1.3
  square: true
  min_crop: 1.0
  flip: false
  precision: fp32
  seed: 0
selfblend:
  backbone: resnet50.tv_in1k
  pretrained: true
  pool: own
  tune: all
  freeze_stats: true
  optimizer: adamw
  lr: 0.00001
  weight_decay: 0.01
  schedule: cosine
  clip: 1.0
  epochs: 2
  patience: 0
  epoch_faces: all
  painted_faces: 0
  track_faces: all
  batch_size: 16
  image_size: 64
  margin: 1.3
  square: true
  min_crop: 0.85
  flip: true
  score_mirrored: false
  texture: false
  precision: fp32
  seed: 0
