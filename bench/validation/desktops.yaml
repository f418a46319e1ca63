# Two ConnectX-5 in PCIe 3.0 x8 slots, and one cable.
version: 1
link_layer: ethernet
hosts:
  - name: node[1-2]
    adapters: [{model: connectx-5, pcie_lanes: 8}]
links:
  - {from: node1/mlx5_0, to: node2/mlx5_0, length: 1m}
