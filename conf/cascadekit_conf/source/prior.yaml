prior:
  count: 100000
