# A round trip of 1 ms holds 50 MB, and each of four lanes has a quarter of a port's buffer.
version: 1
hosts:
  - name: node[1-2]
switches:
  - {name: east, model: quantum-2, buffer: 256MiB}
  - {name: west, model: quantum-2, buffer: 256MiB}
links:
  - {from: node1/mlx5_0, to: east/1}
  - {from: node2/mlx5_0, to: west/1}
  - {from: east/2, to: west/2, length: 100km}
