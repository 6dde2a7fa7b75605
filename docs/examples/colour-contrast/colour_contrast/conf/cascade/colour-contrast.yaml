# cascade=colour-contrast: a small relative of the paper's cascade, with colour beside superpixel straddling.
sources:
  sp123: {}
  prior: {count: 20000}
layers:
  main:
    features:
      ss: {}
      colour-contrast: {margin: 0.25}
    ranker: {name: rr, intercept: true}
    selectors:
      greedy: {}
