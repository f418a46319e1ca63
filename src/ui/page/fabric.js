// The fabric that topology.c describes, as objects that refer to each other.

/**
 * @typedef {object} Device An adapter, a switch or a router.
 * @property {string} name
 * @property {"adapter" | "switch" | "router"} kind
 * @property {string} model
 * @property {number} tier 1 for a leaf; 0 for all but switches.
 * @property {string} [host]
 * @property {number} [rail]
 * @property {boolean} [north_south]
 * @property {Port[]} ports Those that have a cable.
 *
 * @typedef {object} Port
 * @property {number} index Twice its link's, and one more at the second end.
 * @property {string} name
 * @property {Device} device
 * @property {Link} link
 * @property {number} load The share of the link's rate at which it sends.
 *
 * @typedef {object} Link
 * @property {Port[]} ports
 * @property {number} designGbps
 * @property {number} gbps
 * @property {number} metres
 * @property {string} state
 *
 * @typedef {object} Fabric
 * @property {Device[]} devices
 * @property {Link[]} links
 * @property {Map<string, Device[]>} hosts
 * @property {Map<string, Device>} deviceNamed
 * @property {Map<string, Port>} portNamed
 *
 * @typedef {object} Topology
 * @property {Omit<Device, "ports">[]} nodes
 * @property {[number, string, number, string, number, number][]} links
 */

/**
 * @template Item, Key
 * @param {Iterable<Item>} items
 * @param {(item: Item) => Key} keyOf
 */
export function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key) ?? [];
    group.push(item);
    groups.set(key, group);
  }
  return groups;
}

/**
 * @param {Topology} topology
 * @returns {Fabric}
 */
export function readFabric(topology) {
  /** @type {Device[]} */
  const devices = topology.nodes.map((node) => ({ ...node, ports: [] }));
  const links = topology.links.map(([near, nearName, far, farName, gbps, metres], index) => {
    /** @type {Link} */
    const link = { ports: [], designGbps: gbps, gbps, metres, state: "active" };
    link.ports = [
      { index: 2 * index, name: nearName, device: devices[near], link, load: 0 },
      { index: 2 * index + 1, name: farName, device: devices[far], link, load: 0 },
    ];
    link.ports.forEach((port) => port.device.ports.push(port));
    return link;
  });
  return {
    devices,
    links,
    hosts: groupBy(
      devices.filter((device) => device.host),
      (device) => device.host ?? "",
    ),
    deviceNamed: new Map(devices.map((device) => [device.name, device])),
    portNamed: new Map(links.flatMap((link) => link.ports).map((port) => [port.name, port])),
  };
}

/** @param {Port} port */
export function peerOf(port) {
  return port.link.ports[1 - (port.index % 2)];
}

/** @param {Device} device */
export function neighboursOf(device) {
  return device.ports.map((port) => peerOf(port).device);
}

/** @param {Device[]} devices */
export function linksOf(devices) {
  return [...new Set(devices.flatMap((device) => device.ports.map((port) => port.link)))];
}

/** @param {Link} link */
export function loadOf(link) {
  return Math.max(link.ports[0].load, link.ports[1].load);
}

/**
 * The device of a name, which may be that of a port without a cable.
 * @param {Fabric} fabric
 * @param {string} name
 */
export function deviceOf(fabric, name) {
  return fabric.deviceNamed.get(name) ?? fabric.deviceNamed.get(name.replace(/\/\d+$/, ""));
}

/**
 * The compute fabric and the north-south plane, which are drawn apart unless a cable joins them.
 * @param {Fabric} fabric
 * @returns {{title: string, devices: Device[]}[]}
 */
export function planesOf(fabric) {
  const compute = new Set(fabric.devices.filter((device) => device.host && !device.north_south));
  for (const device of compute) {
    neighboursOf(device).forEach((next) => compute.add(next));
  }
  const rest = fabric.devices.filter((device) => !compute.has(device));
  if (compute.size === 0 || !rest.some((device) => device.north_south)) {
    return [{ title: "Fabric", devices: fabric.devices }];
  }
  return [
    { title: "Compute", devices: [...compute] },
    { title: "North-south", devices: rest },
  ];
}
