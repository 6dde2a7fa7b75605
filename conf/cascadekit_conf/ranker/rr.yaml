name: rr
ridge: 1.0
intercept: false
