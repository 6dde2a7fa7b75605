path: voc2007 # below the data folder
train: train
test: val
