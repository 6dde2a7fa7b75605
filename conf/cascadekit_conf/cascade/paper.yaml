# Rahtu, Kannala and Blaschko (ICCV 2011). The shipped model is rebuilt by
#   cascadekit train VOC2007 --split train --out paper.safetensors cascade=paper
max_windows: 100000
min_share: 0.125
sources:
  sp123: {}
  prior: {count: 100000}
layers:
  main:
    features: {ss: {}, ws: {}, be: {}, bi: {}}
    ranker: {name: srk, c: 10.0, k: 100}
    selectors:
      voxel: {count: 10000, rule: best}
      greedy: {threshold: 0.75}
