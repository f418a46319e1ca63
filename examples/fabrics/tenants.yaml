# Each host has a virtual function for each of two tenants, which cannot reach one another.
version: 1
hosts:
  - name: node[1-4]
    adapters:
      - model: connectx-7
        virtual_functions:
          - {name: mlx5_1, pkey: 0x8010}
          - {name: mlx5_2, pkey: 0x8020}
topology: {kind: star}
partitions:
  - {name: Default, pkey: 0x7fff, full: ALL}
  - {name: red, pkey: 0x10, service_level: 1}
  - {name: blue, pkey: 0x20, service_level: 2}
  # The clients reach the server, but not each other.
  - name: storage
    pkey: 0x30
    full: node1/mlx5_0
    limited: node[2-4]
