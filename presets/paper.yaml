# The study's protocol. docs/parameters.md lists what the study leaves open, and what we chose.
frames:
  per_video: all
  store: index
faces:
  backend: torch
  min_size: 40
  min_confidence: 0.9
  max_size: 384
  max_unreadable: 0.2
split:
  by: frame
  test: 0.2
  val: 0.1
  seed: 0
train:
  backbone: resnet50.tv_in1k
  pretrained: false
  pool: own
  tune: all
  freeze_stats: false
  optimizer: sgd
  lr: 0.1
  weight_decay: 0.0001
  schedule: plateau
  clip: 0.0
  epochs: 120
  epoch_faces: all
  batch_size: 256
  image_size: 224
  margin: 1.0
  square: false
  min_crop: 0.47
  flip: true
  score_mirrored: false
  texture: false
  precision: fp32
  seed: 0
ganomaly:
  lr: 0.0002
  epochs: 15
  epoch_faces: all
  batch_size: 64
  image_size: 256
  width: 64
  latent: 100
  margin: 1.0
  square: false
  min_crop: 1.0
  flip: false
  precision: fp32
  seed: 0
selfblend:
  backbone: vit_small_patch14_dinov2.lvd142m
  pretrained: true
  pool: avg
  tune: norm
  freeze_stats: false
  optimizer: adamw
  lr: 0.001
  weight_decay: 0.01
  schedule: trapezoid
  clip: 1.0
  epochs: 1
  epoch_faces: 1500
  batch_size: 4
  image_size: 168
  margin: 1.3
  square: true
  min_crop: 0.85
  flip: true
  score_mirrored: false
  texture: true
  precision: auto
  seed: 0
