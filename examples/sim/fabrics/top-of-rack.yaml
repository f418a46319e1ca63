version: 1
hosts:
  - {name: "node[1-32]", system: dgx-h100}
topology: {kind: top-of-rack, oversubscription: 2}
