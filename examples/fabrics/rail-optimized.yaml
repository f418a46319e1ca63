# 32 DGX H100 servers. Each GPU's adapter goes to the leaf of its rail.
version: 1
hosts:
  - name: gpu[01-32]
    system: dgx-h100
topology: {kind: rail-optimized, switch: quantum-2, oversubscription: 1}
