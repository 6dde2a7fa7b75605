# @package _global_
# Each feature's values in good and in bad windows.
defaults:
  - override /ranker: linear

study: {name: feature_distributions, good: 0.7, bad: 0.3}
