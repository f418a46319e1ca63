# Each GPU has a card with two 200 Gb/s ports.
version: 1
link_layer: ethernet
hosts:
  - name: node[1-2]
    system: dgx-h100
    adapter: connectx-7
    adapters:
      - {rail: 0, count: 2}
      - {rail: 1, count: 2}
      - {rail: 2, count: 2}
      - {rail: 3, count: 2}
      - {rail: 4, count: 2}
      - {rail: 5, count: 2}
      - {rail: 6, count: 2}
      - {rail: 7, count: 2}
topology: {kind: star}
ports:
  - {port: "leaf1/[1-32]", rate: 200G}
