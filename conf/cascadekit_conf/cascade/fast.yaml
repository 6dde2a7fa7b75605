# The network of `default`, pruned, with one look at the image and fewer boxes.
max_side: 640
max_gain: 10
min_share: 0.04
train: {layer_images: 500}
analyses:
  network:
    encoder: mobilenetv4_conv_small.e2400_r224_in1k
    side: 272
    variety: 0.35
    scenes: 0.3
    epochs: 16
    rate: 0.0025
sources:
  anchors: {count: 1100}
layers:
  main:
    features:
      head: {hidden: false}
      attached: {names: [anchor]}
    ranker: {name: mlp, width: 16, sharing: 0.3}
    refiner: {name: head, loose: 0.33}
    selectors:
      coverage: {sharpness: 0.8, least_overlap: 0.53, favour: {anchor: 0.5}}
    sampling: {best: 100, rest: 400}
