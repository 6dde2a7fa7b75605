# As `default`, but its network looks three times and also reads a frozen DINOv2. Needs cascadekit[deep].
max_side: 640
max_gain: 10
train: {layer_images: 200}
analyses:
  backbone:
    model: facebook/dinov2-small
    file: model.safetensors
    sha256: ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1
    cells: 18
    stride: 14
  network:
    backbone: backbone
    encoder: mobilenetv4_conv_small.e2400_r224_in1k
    side: 256
    zoom: [1.5, 2.3]
    variety: 0.35
    scenes: 0.3
    epochs: 8
    rate: 0.003
sources:
  anchors: {count: 1800, small: 2000}
layers:
  main:
    features:
      head: {hidden: false}
      attached: {names: [anchor]}
    ranker: {name: mlp, width: 16, sharing: 0.3}
    refiner: {name: head, loose: 0.33}
    selectors:
      coverage: {sharpness: 0.5, least_overlap: 0.53, favour: {anchor: 0.5}}
    sampling: {best: 100, rest: 400}
