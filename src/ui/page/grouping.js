// Sorts a plane's devices into rows by tier, and into boxes by rail. However large the fabric, a row
// has only as many boxes as fit, and the cables between two boxes are one line.
import { groupBy, neighboursOf } from "./fabric.js";
import { compareNames } from "./format.js";

/**
 * @typedef {import("./fabric.js").Device} Device
 *
 * @typedef {object} Group
 * @property {Device[]} devices
 * @property {number} rail Or NO_RAIL.
 * @property {Group} [under] For adapters: the leaves that they stand under.
 *
 * @typedef {{title: string, groups: Group[]}} Tier
 */

export const NO_RAIL = 1000;
/** A switch is of a rail if more than this share of what is below it is. */
const RAIL_MAJORITY = 0.6;
/** Up to this many adapters have a box each. */
const SINGLE_ADAPTERS_MAX = 8;

/**
 * @param {Device[]} devices
 * @returns {Map<Device, number>}
 */
function findRails(devices) {
  const rails = new Map(devices.map((device) => [device, device.rail ?? NO_RAIL]));
  for (const device of devices.filter((each) => each.tier > 0).sort((a, b) => a.tier - b.tier)) {
    const below = neighboursOf(device).filter((next) => next.tier === device.tier - 1);
    for (const [rail, members] of groupBy(below, (next) => rails.get(next) ?? NO_RAIL)) {
      if (members.length > RAIL_MAJORITY * below.length) {
        rails.set(device, rail);
      }
    }
  }
  return rails;
}

/**
 * @param {Device[]} devices
 * @param {number} most In a part.
 */
function splitEvenly(devices, most) {
  const size = Math.ceil(devices.length / Math.ceil(devices.length / most));
  return Array.from({ length: Math.ceil(devices.length / size) }, (_, i) =>
    devices.slice(i * size, (i + 1) * size),
  );
}

/**
 * @param {Device[]} switches
 * @param {Map<Device, number>} rails
 * @param {number} most
 * @returns {Group[]}
 */
function groupSwitches(switches, rails, most) {
  const sorted = [...switches].sort((a, b) => compareNames(a.name, b.name));
  const byRail = [...groupBy(sorted, (device) => rails.get(device) ?? NO_RAIL)].sort(
    ([a], [b]) => a - b,
  );
  const perRail = Math.max(1, ...byRail.map(([, members]) => members.length));
  /** @param {number} size */
  const groupsOf = (size) =>
    byRail.flatMap(([rail, members]) =>
      splitEvenly(members, size).map((devices) => ({ rail, devices })),
    );
  let size = 1;
  while (size < perRail && groupsOf(size).length > most) {
    size *= 2;
  }
  return groupsOf(size);
}

/**
 * An adapter stands under its leaf. If that is of another rail, or if it has no cable, it stays with
 * the adapters of its own rail in the hosts next to it, so that the fault shows.
 * @param {Device[]} adapters
 * @param {Group[]} leaves
 * @returns {Group[]}
 */
function groupAdapters(adapters, leaves) {
  const groupOf = new Map(leaves.flatMap((group) => group.devices.map((leaf) => [leaf, group])));
  /** @param {Device} adapter */
  const cabledGroup = (adapter) =>
    neighboursOf(adapter)
      .map((next) => groupOf.get(next))
      .find(Boolean);
  /** @param {Device} adapter */
  const rightGroup = (adapter) => {
    const group = cabledGroup(adapter);
    const rail = adapter.rail ?? NO_RAIL;
    return group?.rail === rail || group?.rail === NO_RAIL || rail === NO_RAIL ? group : undefined;
  };
  const sorted = [...adapters].sort((a, b) => compareNames(a.name, b.name));
  /** @type {Map<Device, Group | undefined>} */
  const homes = new Map();
  for (const [rail, members] of groupBy(sorted, (adapter) => adapter.rail)) {
    let last = members.map(rightGroup).find(Boolean);
    for (const adapter of members) {
      last = rightGroup(adapter) ?? (rail === undefined ? undefined : last);
      homes.set(adapter, last ?? cabledGroup(adapter));
    }
  }
  return [...groupBy(sorted, (adapter) => homes.get(adapter))].flatMap(([under, devices]) => {
    const parts =
      adapters.length <= SINGLE_ADAPTERS_MAX ? devices.map((device) => [device]) : [devices];
    return parts.map((part) => ({ devices: part, rail: under?.rail ?? NO_RAIL, under }));
  });
}

/**
 * @param {Device[]} devices
 * @param {number} most Boxes in a row.
 * @returns {{adapters: Group[], tiers: Tier[]}} The leaves are the first tier.
 */
export function groupPlane(devices, most) {
  const rails = findRails(devices);
  const switches = devices.filter((device) => device.kind === "switch");
  const routers = devices.filter((device) => device.kind === "router");
  const tiers = [...groupBy(switches, (device) => device.tier)]
    .sort(([a], [b]) => a - b)
    .map(([tier, members]) => ({
      title: ["Leaf", "Spine", "Core"][tier - 1] ?? `Tier ${tier}`,
      groups: groupSwitches(members, rails, most),
    }));
  if (routers.length > 0) {
    tiers.push({ title: "Router", groups: groupSwitches(routers, rails, most) });
  }
  // A switch's aggregation node is an adapter too, but is not drawn.
  const adapters = devices.filter((device) => device.host);
  return { adapters: groupAdapters(adapters, tiers[0]?.groups ?? []), tiers };
}
