# Two leaves and two spines, with one old adapter and one narrow cable.
version: 1
link_layer: infiniband
hosts:
  - name: node[1-3]
    adapters: [connectx-8]
  - name: old1
    adapters: [connectx-5]
switches:
  - {name: "leaf[1-2]", model: quantum-2}
  - {name: "spine[1-2]", model: quantum-2}
links:
  - {from: "node[1-2]/mlx5_0", to: "leaf1/[1-2]"}
  - {from: node3/mlx5_0, to: leaf2/1, length: 30m}
  - {from: old1/mlx5_0, to: leaf2/2, mtu: 2048}
  - {from: "leaf[1-2]/33", to: "spine1/[1-2]"}
  - {from: leaf1/34, to: spine2/1}
  - {from: leaf2/34, to: spine2/2, width: 2x}
