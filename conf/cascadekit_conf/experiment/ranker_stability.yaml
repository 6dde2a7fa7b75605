# @package _global_
# How the rankers respond to more training images, and to other draws of them.
train: {layer_images: 50}
test: {images: 500}
report: false
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ranker: srk,rr,srb
      train.layer_images: 10,50,250
      train.draw: 0,1,2
