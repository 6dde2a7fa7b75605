# Fit on VOC, and test on other categories and scenes.
path: voc2007
train: train
test_path: coco
test: null
