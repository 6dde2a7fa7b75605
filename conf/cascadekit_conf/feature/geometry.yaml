geometry: {}
