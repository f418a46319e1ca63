# The servers' BlueField ports and a storage server share switches of their own.
version: 1
hosts:
  - {name: "node[1-4]", system: dgx-b200, storage: true}
  - {name: store, adapters: [{model: bluefield-3, storage: true, count: 2}]}
topology: {kind: rail-optimized}
