grid:
  count: 100000
