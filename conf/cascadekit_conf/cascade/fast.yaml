# The network of `default` alone, at one scale and with fewer boxes.
max_side: 640
train: {layer_images: 1500}
analyses:
  network: {side: 272, width: 48, channels: 16, head_width: 128, epochs: 64}
sources:
  anchors: {count: 1300}
layers:
  main:
    features:
      head: {}
      geometry: {}
      attached: {names: [anchor]}
    ranker: {name: mlp, width: 32}
    refiner: {name: mlp, width: 32, scatter: 0.5}
    selectors:
      coverage: {sharpness: 0.8, least_overlap: 0.6}
    sampling: {best: 60, rest: 300}
