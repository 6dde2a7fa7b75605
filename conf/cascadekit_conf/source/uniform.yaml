uniform:
  count: 100000
