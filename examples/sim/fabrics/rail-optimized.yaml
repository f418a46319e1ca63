version: 1
hosts:
  - {name: "node[1-32]", system: dgx-h100}
topology: {kind: rail-optimized, oversubscription: 2}
