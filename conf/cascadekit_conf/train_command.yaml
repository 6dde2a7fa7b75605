# What `cascadekit train` composes.
defaults:
  - _self_
  - cascade: default
  # Each of these replaces that part of the cascade or of its last layer; add_feature extends it.
  - source: null
  - feature: null
  - add_feature: null
  - ranker: null
  - refiner: null
  - selector: null

# null leaves a value to the cascade's config, and failing that to the default in brackets.
seed: null # [0]
train:
  mirror: null # also train on mirror images [false]
  images: null # a seeded subset of so many images [all]
  layer_images: null # the layers see only so many of those; analyses and sources see them all [all]
  draw: null # another number draws other subsets [0]
  classes: null # only objects of these classes, and only images that have one [all]
  difficult: null # count difficult objects [true]
  truncated: null # count truncated objects [true]
  refit: null # train fitted parts further [true, unless parts were added to --from's model or replaced]
  shares: null # how often each dataset, then each unlabelled folder, is drawn [by its size]
  unlabelled: null # folders of images for the teachers to label [none]
  teachers: null # by any name: {model: sam} or {proposals: [FILE]}, with confidence, weight, labelled, settings [none]
