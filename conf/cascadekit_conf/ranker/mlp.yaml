name: mlp
width: 64
epochs: 3
