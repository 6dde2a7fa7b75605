# `deep` chooses the prompts, and SAM 2.1 answers with masks and their exact boxes. Needs cascadekit[sam].
max_side: 1024
max_gain: 10
min_share: 0.02
analyses:
  sam: {side: 1024}
sources:
  model: {model: deep, top: 1000}
layers:
  main:
    refiner: {name: sam_votes}
    selectors:
      coverage: {}
