# 400 Gb/s on every link, with as many uplinks as hosts.
version: 1
link_layer: ethernet
hosts:
  - name: node[1-64]
topology: {kind: fat-tree, tiers: 2, ports: 16, split: true}
