ss: {}
