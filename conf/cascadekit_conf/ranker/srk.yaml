name: srk
c: 10.0
k: 1000
