# The paper with a cheap first layer, on a smaller image. One feature thins the windows to a tenth for all four.
train: {layer_images: 500}
max_side: 375
max_windows: 100000
sources:
  sp123: {}
  prior: {count: 100000}
layers:
  cheap:
    features: {ss: {}}
    ranker: {name: srk, c: 10.0, k: 1000}
    selectors:
      voxel: {count: 10000, rule: best}
  main:
    features: {ss: {}, ws: {}, be: {}, bi: {}}
    ranker: {name: srk, c: 10.0, k: 100}
    selectors:
      greedy: {threshold: 0.75}
