# @package _global_
# Windows drawn from the initial set in proportion to one feature. `constant` draws them at random.
defaults:
  - override /ranker: linear
  - override /selector: proportional

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      feature: constant,ss,bi,be,ws
