# Two tiers. Each leaf has 48 ports down and 16 up.
version: 1
hosts:
  - name: node[001-192]
topology:
  kind: fat-tree
  tiers: 2
  oversubscription: "3:1"
  host_cable: 3m
  switch_cable: 30m
