# @package _global_
# Both feature sets with each ranker. As in the paper, the rankers see 50 images and the prior sees them all.
train: {layer_images: 50}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      feature: "[ss,ws,be,bi],[ws,be,bi]"
      ranker: srk,rr,srb
