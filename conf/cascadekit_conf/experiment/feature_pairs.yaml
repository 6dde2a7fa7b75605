# @package _global_
# Every pair of the four features, to set beside figure7c's three and four.
train: {layer_images: 50}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      feature: "[ss,ws],[ss,be],[ss,bi],[ws,be],[ws,bi],[be,bi]"
      ranker: srk,rr
