# @package _global_
# The three rankers, tested without truncated objects.
train: {layer_images: 50}
test: {truncated: false}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ranker: srk,rr,srb
