version: 1
hosts:
  - {name: "node[1-8]", system: dgx-b300}
topology: {kind: rail-optimized, switch: quantum-2}
