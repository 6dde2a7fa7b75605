# What `cascadekit experiment` composes: all that `train` does, and what follows.
defaults:
  - train_command
  - dataset: voc2007
  - _self_
  - experiment: null
  - override cascade: paper
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

model: null # a model's name: evaluate it as it is, and fit nothing
top: 1000 # the most boxes an image
test:
  images: null # a fixed subset of so many images
  classes: null # only objects of these classes, and only images that have one
  difficult: true
  truncated: true
report: true # write report.html
study: null # a registered study to run in place of the evaluation
cache:
  enabled: true
  gigabytes: 6

hydra:
  output_subdir: null
  job:
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: ${hydra.run.dir}
