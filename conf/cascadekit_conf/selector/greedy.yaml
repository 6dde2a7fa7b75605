greedy:
  threshold: 0.75
