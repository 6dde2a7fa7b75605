voxel:
  count: 10000
  rule: best
