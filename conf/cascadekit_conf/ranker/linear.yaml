name: linear
weights: []
