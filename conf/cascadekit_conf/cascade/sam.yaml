# `default` chooses the prompts, and SAM 2.1 gives each a mask, an exact box and a score. Needs cascadekit[sam].
max_side: 1024
max_gain: 10
min_share: 0.02
analyses:
  sam: {side: 1024}
sources:
  model: {model: default, top: 300}
layers:
  main:
    refiner: {name: sam}
    selectors:
      greedy: {threshold: 0.9}
