bi:
  normalise: true
