# As `default`, with a wider network that also reads a frozen, pretrained backbone. Needs cascadekit[deep].
max_side: 640
train: {layer_images: 800}
analyses:
  backbone:
    model: facebook/dinov2-small
    file: model.safetensors
    sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
    cells: 24
    stride: 14
  network: {backbone: backbone, side: 320, zoom: 1.5, width: 64, channels: 32, head_width: 160, epochs: 24}
sources:
  anchors: {count: 1500, small: 2000}
  grouping:
    segmentations: [{side: 320, k: 80}, {side: 280, k: 25, colours: chroma}, {side: 400, k: 60}]
layers:
  main:
    features:
      head: {skip: votes}
      geometry: {}
      attached: {names: [anchor, fill, contour, lifetime, votes]}
    ranker: {name: mlp}
    refiner: {name: mlp, scatter: 0.5, skip: votes}
    selectors:
      coverage: {sharpness: 0.8, least_overlap: 0.5, favour: {votes: 1.5}}
    sampling: {best: 60, rest: 300}
