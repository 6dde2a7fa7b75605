ws:
  centre_weight: 0.25
