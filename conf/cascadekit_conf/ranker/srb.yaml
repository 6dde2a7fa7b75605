name: srb
c: 10.0
