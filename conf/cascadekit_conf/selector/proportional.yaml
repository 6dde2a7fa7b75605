proportional: {}
