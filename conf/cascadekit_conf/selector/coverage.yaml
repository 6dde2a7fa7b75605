coverage:
  sharpness: 1.0
  least_overlap: 0.5
