# @package _global_
# The prior alone against every box of VOC2007 test, which needs no images.
defaults:
  - override /source: prior
  - override /ranker: linear

study: {name: blind_recall, boxes: voc2007-test-boxes.csv}
