# Three tiers of 8-port switches, on HDR.
version: 1
hosts:
  - name: node[1-128]
    adapter: connectx-6
topology: {kind: fat-tree, tiers: 3, switch: quantum, ports: 8}
