# @package _global_
# The recall of whole initial sets. `saliency` is the baseline of Alexe et al.
defaults:
  - override /feature: none
  - override /ranker: none
  - override /selector: none

top: 100000
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      source: "[sp123,prior],grid,uniform,saliency,sp123,sp12,sp1"
