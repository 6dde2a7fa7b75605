# The official splits, for a complete copy of VOC2007.
path: voc2007
train: trainval
test: test
