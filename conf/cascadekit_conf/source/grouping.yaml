grouping:
  segmentations: [{side: 280, k: 60}]
