model:
  model: default
