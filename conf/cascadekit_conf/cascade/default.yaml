# A small network finds objects like those that it was trained on, and grouping finds the others.
max_side: 640
train: {layer_images: 1500}
analyses:
  network: {side: 272, zoom: 1.6, width: 48, channels: 16, head_width: 128, epochs: 64}
sources:
  anchors: {count: 1300, small: 1500}
  grouping:
    segmentations: [{side: 300, k: 80}]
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
