# Two cards on one cable, with no switch. Both can change their link layer: see `verbena device`.
version: 1
hosts:
  - name: node[1-2]
    adapters: [connectx-8]
links:
  - {from: node1/mlx5_0, to: node2/mlx5_0}
