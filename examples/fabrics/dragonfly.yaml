# Four groups, each a small two-tier tree, joined spine to spine.
version: 1
hosts:
  - name: node[1-64]
topology: {kind: dragonfly+, groups: 4, ports: 8, global_cable: 100m}
