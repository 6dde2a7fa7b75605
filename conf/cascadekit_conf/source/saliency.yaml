saliency:
  count: 100000
