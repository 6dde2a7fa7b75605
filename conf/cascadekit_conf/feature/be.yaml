be: {}
