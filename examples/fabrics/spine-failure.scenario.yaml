# Timed faults for by-hand.yaml.
version: 1
faults:
  - {at: 1s, switch: spine1, action: down}
  - {at: 3s, switch: spine1, action: up}
  - {at: 4s, link: leaf1/33, action: degrade, rate: 100G}
  - {at: 5s, link: leaf1/34, action: flap, count: 3, down: 100ms, up: 400ms}
  - {at: 8s, link: leaf1/33, action: up}
