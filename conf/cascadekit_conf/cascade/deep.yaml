# As `default`, with a wider network that also reads a frozen, pretrained backbone. Needs cascadekit[deep].
max_side: 640
train: {layer_images: 1200}
analyses:
  backbone:
    model: facebook/dinov2-small
    file: model.safetensors
    sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
    cells: 18
    stride: 14
  network:
    backbone: backbone
    side: 320
    zoom: 1.5
    width: 64
    channels: 16
    head_width: 128
    epochs: 10
sources:
  anchors: {count: 1500, small: 2000}
  grouping:
    segmentations: [{side: 320, k: 80}]
layers:
  main:
    features:
      head: {skip: votes}
      geometry: {}
      attached: {names: [anchor, fill, contour, lifetime, votes]}
    ranker: {name: mlp}
    refiner: {name: mlp, scatter: 0.5, skip: votes}
    selectors:
      coverage: {sharpness: 0.8, least_overlap: 0.6, favour: {votes: 1.0}}
    sampling: {best: 60, rest: 300}
