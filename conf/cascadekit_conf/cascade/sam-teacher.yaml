# SAM as it labels the shipped models' training images: quickly, and for any distinct thing. Needs cascadekit[sam].
max_side: 640
analyses:
  sam: {side: 512}
sources:
  model: {model: default, top: 1000}
layers:
  prompts:
    selectors:
      greedy: {threshold: 0.5}
    budget: 130
  main:
    refiner: {name: sam, prompts: 90, box_prompts: 6, answered: 0.7, margin: 0.4, faith: 0}
    selectors:
      greedy: {threshold: 0.6}
