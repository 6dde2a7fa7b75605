# Nothing here is fitted on boxes. The constants were chosen by hand; docs/models.md lists them.
max_side: 640
max_gain: 10
sources:
  grouping:
    segmentations:
      - {side: 280, k: 60}
      - {side: 280, k: 25, colours: chroma}
      - {side: 200, k: 60}
      - {side: 340, k: 200}
      - {side: 340, k: 60}
layers:
  main:
    features:
      geometry: {}
      attached: {names: [fill, contour, lifetime, votes]}
    ranker:
      name: linear
      # size, aspect, distance from the centre; the other columns of geometry; fill, contour, lifetime, votes
      weights: [0.7, -0.5, -3, 0, 0, 0, 0, 0, 1, 10, 1, 1]
    selectors:
      coverage: {}
