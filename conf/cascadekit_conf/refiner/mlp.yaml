name: mlp
width: 64
epochs: 3
scatter: 0.0
