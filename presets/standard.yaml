# What we recommend for real data. docs/parameters.md explains each key.
frames:
  per_video: 32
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
  freeze_stats: false
  optimizer: adamw
  lr: 0.0001
  weight_decay: 0.01
  schedule: cosine
  clip: 0.0
  epochs: 10
  epoch_faces: all
  batch_size: 32
  image_size: 224
  margin: 1.3
  square: true
  min_crop: 0.8
  flip: true
  score_mirrored: false
  texture: false
  precision: auto
  seed: 0
ganomaly:
  lr: 0.0002
  epochs: 15
  epoch_faces: all
  batch_size: 64
  image_size: 256
  width: 64
  latent: 100
  margin: 1.3
  square: true
  min_crop: 1.0
  flip: false
  precision: auto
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
