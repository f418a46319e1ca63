# Two subnets, with a router and 100 km of fibre between them.
version: 1
hosts:
  - name: east[1-2]
  - name: west[1-2]
switches:
  - {name: east-leaf}
  - {name: west-leaf}
routers:
  - {name: router1}
links:
  - {from: "east[1-2]/mlx5_0", to: "east-leaf/[1-2]"}
  - {from: "west[1-2]/mlx5_0", to: "west-leaf/[1-2]"}
  - {from: east-leaf/64, to: router1/1}
  - {from: west-leaf/64, to: router1/2, length: 100km, rate: 100G}
