# @package _global_
# The prior's three tables.
defaults:
  - override /ranker: linear

study: {name: prior_tables}
