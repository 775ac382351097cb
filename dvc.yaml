# Videos become faces, each model is trained on each dataset, and every model is tested on every dataset.
# A stage's code is its file in data/code, so an edit re-runs only the stages whose behaviour it can change.
# `crossfake add-model` and `crossfake pool` write the stages of your own models and pools into own/.

stages:
  fingerprint:
    desc: Hash the code that each stage imports, without its comments, docstrings and formatting.
    cmd: python -m stages.fingerprint
    deps: [crossfake, stages]
    outs: [data/code]

  check_datasets:
    desc: Check the datasets and the models that train on them, before anything slow runs.
    cmd: python -m stages.check_datasets
    params: [demo, linked, datasets, pools, train_on, baselines]
    deps: [data/code/check_datasets]

  make_demo:
    foreach: ${demo}
    do:
      desc: Generate a small dataset of face swaps between paintings.
      cmd: python -m stages.make_demo ${key}
      params: ["demo.${key}"]
      deps: [data/code/make_demo]
      outs: ["data/demo/${key}"]

  mirror_links:
    foreach: ${linked}
    do:
      desc: List the files of a dataset that holds links to folders, which DVC cannot see behind.
      cmd: python -m stages.mirror_links ${key}
      always_changed: true
      deps: [data/code/mirror_links]
      outs:
        - data/mirror/${key}: {cache: false}

  extract_frames:
    foreach: ${datasets}
    do:
      desc: Label each clip as real or fake, and choose evenly spaced frames of it.
      cmd: python -m stages.extract_frames ${key}
      params: [frames, "datasets.${key}"]
      deps: [data/code/extract_frames, "${item.root}"]
      outs: ["data/frames/${key}"]

  detect_faces:
    foreach: ${datasets}
    do:
      desc: Find faces with MTCNN, link them into tracks, and keep each track that shows a person in the clip.
      cmd: python -m stages.detect_faces ${key}
      params: [faces, "datasets.${key}.root"]
      deps: [data/code/detect_faces, "data/frames/${key}"]
      outs: ["data/faces/${key}"]
      metrics:
        - metrics/faces/${key}.json: {cache: false}

  embed_faces:
    foreach: ${datasets}
    do:
      desc: Describe how each clip looks, so that identities and copies are found whatever their names.
      cmd: python -m stages.embed_faces ${key}
      params: ["datasets.${key}"]
      deps: [data/code/embed_faces, "data/faces/${key}"]
      outs: ["data/looks/${key}.parquet"]

  split:
    foreach: ${datasets}
    do:
      desc: Assign each face to the training, validation or test set, keeping each identity in one. Audit for shortcuts.
      cmd: python -m stages.split ${key}
      params: [split, "datasets.${key}"]
      deps: [data/code/split, "data/faces/${key}", "data/looks/${key}.parquet"]
      outs: ["data/splits/${key}.parquet"]
      metrics:
        - metrics/splits/${key}.json: {cache: false}
        - metrics/audit/${key}.json: {cache: false}

  train_resnet:
    foreach: ${train_on.resnet}
    do: &train
      desc: Train a classifier on real and fake faces, and keep the epoch with the lowest validation loss.
      vars: [{model: resnet, section: train}]
      cmd: python -m stages.train ${model} ${section} ${item}
      params: ["${section}"]
      deps: ["data/code/train_${model}", "data/faces/${item}", "data/splits/${item}.parquet"]
      outs: ["models/${model}/${item}.safetensors"]
      metrics:
        - metrics/train/${model}/${item}.json: {cache: false}
      plots:
        - plots/train/${model}/${item}.csv: {cache: false, x: epoch, y: val_loss}

  train_ganomaly:
    foreach: ${train_on.ganomaly}
    do:
      <<: *train
      desc: Train GANomaly to reconstruct real faces. It sees no fake.
      vars: [{model: ganomaly, section: ganomaly}]

  train_selfblend:
    foreach: ${train_on.selfblend}
    do:
      <<: *train
      desc: Train a classifier on real faces and blends that it makes of them. It sees no fake.
      vars: [{model: selfblend, section: selfblend}]

  score_resnet: &score
    matrix: {train: "${train_on.resnet}", test: "${datasets}"}
    desc: Score the faces of one test set with one trained model, leaving out footage that the model was trained on.
    vars: [{model: resnet}]
    cmd: python -m stages.score ${model} ${item.train} ${item.test}
    deps:
      - data/code/score_${model}
      - models/${model}/${item.train}.safetensors
      - data/splits/${item.train}.parquet
      - data/splits/${item.test}.parquet
      - data/looks/${item.train}.parquet
      - data/looks/${item.test}.parquet
      - data/faces/${item.test}
    outs: ["data/scores/${model}/${item.train}/${item.test}.parquet"]

  score_ganomaly:
    <<: *score
    matrix: {train: "${train_on.ganomaly}", test: "${datasets}"}
    vars: [{model: ganomaly}]

  score_selfblend:
    <<: *score
    matrix: {train: "${train_on.selfblend}", test: "${datasets}"}
    vars: [{model: selfblend}]

  score_baseline:
    matrix: {model: "${baselines}", test: "${datasets}"}
    desc: Score each test set with the starter model, which was fitted to paintings alone.
    cmd: python -m stages.score ${item.model} public-paintings ${item.test}
    deps:
      - data/code/score_any
      - crossfake/${item.model}/model.safetensors
      - data/splits/${item.test}.parquet
      - data/faces/${item.test}
    outs: ["data/scores/${item.model}/public-paintings/${item.test}.parquet"]

  degrade:
    matrix: {condition: "${robustness}", test: "${datasets}"}
    desc: Degrade the whole frames of each test clip, and find their faces again. `crossfake robustness` turns this on.
    cmd: python -m stages.degrade ${item.condition} ${item.test}
    params: [faces, "robustness.${item.condition}", "datasets.${item.test}.root"]
    deps: [data/code/degrade, "data/frames/${item.test}", "data/splits/${item.test}.parquet"]
    outs: ["data/degraded/${item.condition}/${item.test}"]

  sweep_resnet: &sweep
    matrix: {train: "${train_on.resnet}", condition: "${robustness}"}
    desc: Score the degraded faces of every test set with one trained model.
    vars: [{model: resnet}]
    cmd: python -m stages.sweep ${model} ${item.train} ${item.condition}
    params: [datasets]
    deps: ["data/code/sweep_${model}", "models/${model}/${item.train}.safetensors", "data/degraded/${item.condition}"]
    outs: ["data/scores/${model}/${item.train}/${item.condition}"]

  sweep_ganomaly:
    <<: *sweep
    matrix: {train: "${train_on.ganomaly}", condition: "${robustness}"}
    vars: [{model: ganomaly}]

  sweep_selfblend:
    <<: *sweep
    matrix: {train: "${train_on.selfblend}", condition: "${robustness}"}
    vars: [{model: selfblend}]

  sweep_baseline:
    matrix: {model: "${baselines}", condition: "${robustness}"}
    desc: Score the degraded faces of every test set with the starter model.
    cmd: python -m stages.sweep ${item.model} public-paintings ${item.condition}
    params: [datasets]
    deps: [data/code/sweep_any, "crossfake/${item.model}/model.safetensors", "data/degraded/${item.condition}"]
    outs: ["data/scores/${item.model}/public-paintings/${item.condition}"]

  evaluate_matrix:
    desc: Compute each cell's AUC with its interval, the paired differences between models, and each condition's drop.
    cmd: python -m stages.evaluate_matrix
    params: [datasets, pools, train_on, baselines, models, robustness]
    deps: [data/code/evaluate_matrix, data/frames, data/scores, metrics/audit]
    metrics:
      - metrics/summary.json: {cache: false}
      - metrics/auc.json: {cache: false}
    outs:
      # These are too long for `dvc metrics diff`.
      - metrics/matrix.json: {cache: false}
      - metrics/differences.json: {cache: false}
      - metrics/robustness.json: {cache: false}
      - metrics/versions.json: {cache: false}
      - metrics/machines.json: {cache: false}
      - metrics/matrix.md: {cache: false}
      - metrics/matrix.csv: {cache: false}
      - metrics/matrix.tex: {cache: false}
      - metrics/tables: {cache: false, persist: true}
      - plots/matrix.png
      - plots/roc.png
      - plots/losses.png
      - plots/matrix.pdf
      - plots/roc.pdf
      - plots/losses.pdf
    plots:
      - plots/roc.csv: {cache: false, x: fpr, y: tpr, template: .dvc/plots/roc.json}

  report:
    desc: Write one page with the answer, the figures behind it and the health of the data.
    cmd: python -m stages.report
    params: [demo, datasets, pools, split]
    deps:
      - data/code/report
      - data/frames
      - data/faces
      - data/scores
      - metrics/audit
      - metrics/faces
      - metrics/splits
      - metrics/matrix.json
      - metrics/summary.json
      - metrics/differences.json
      - metrics/robustness.json
      - metrics/versions.json
      - plots/roc.csv
    outs:
      - plots/report.html
      - plots/figures: {cache: false, persist: true}
      - metrics/methods.txt: {cache: false}
