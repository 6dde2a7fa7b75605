# @package _global_
# The choices in the ranking objective that the paper leaves open. Run it on val, as it serves to choose.
train: {layer_images: 50}
test: {images: 300}
report: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ranker: srk,srb
      +ranker.slack: pairs,worst
      +ranker.standardise: true,false
      ranker.c: 10,0.1,1000
