// Gives a plane's boxes, their devices and the lines between them their places on the map.
import { groupBy, linksOf } from "./fabric.js";
import { NO_RAIL, groupPlane } from "./grouping.js";

/**
 * @typedef {import("./fabric.js").Device} Device
 * @typedef {import("./fabric.js").Link} Link
 * @typedef {import("./grouping.js").Group} Group
 *
 * @typedef {{x: number, y: number}} Point
 * @typedef {{x: number, y: number, width: number, height: number}} Rectangle
 * @typedef {Rectangle & {devices: Device[]}} Box
 * @typedef {Rectangle & {device: Device, box: Box}} Cell A device alone fills its box.
 * @typedef {{links: Link[], points: Point[]}} Bundle
 * @typedef {{group: Group, x: number, width: number}} Slot
 *
 * @typedef {object} Layout
 * @property {number} width
 * @property {number} height
 * @property {Box[]} boxes
 * @property {Map<Device, Cell>} cells
 * @property {Bundle[]} bundles
 * @property {{title: string, count: number, y: number}[]} rows
 * @property {(Rectangle & {rail: number})[]} rails
 */

export const GUTTER = 62;
export const LABEL_HEIGHT = 17;
const SLOT_WIDTH_MIN = 42;
const BOX_PADDING = 3;
const SINGLE_BOX = { width: 130, height: 28 };
const CELL_PITCH = { least: 2, most: 18 };
/** The height that the cells of a box may take. */
const CELL_ROOM = { switches: 30, adapters: 130 };
const ADAPTER_GAP = 70;
/** The gaps between tiers share this. */
const TIER_GAPS = 200;

/**
 * @template Item
 * @param {Item[]} items
 * @param {number} x
 * @param {number} width
 */
function spread(items, x, width) {
  return items.map((group, i) => ({
    group,
    x: x + (i * width) / items.length,
    width: width / items.length,
  }));
}

/**
 * Adds a row of boxes below what the layout has.
 * @param {Layout} layout
 * @param {string} title
 * @param {Slot[]} slots
 * @param {number} room
 */
function addRow(layout, title, slots, room) {
  const y = layout.height;
  /** @param {Slot} slot */
  const innerWidth = (slot) => Math.min(slot.width - 6, 480) - 2 * BOX_PADDING;
  const pitches = slots.map((slot) =>
    Math.sqrt((innerWidth(slot) * room) / slot.group.devices.length),
  );
  const pitch = Math.max(CELL_PITCH.least, Math.floor(Math.min(CELL_PITCH.most, ...pitches)));
  const size = pitch - (pitch > 8 ? 2 : pitch > 2 ? 1 : 0);
  for (const slot of slots) {
    const { devices } = slot.group;
    const columns = Math.max(1, Math.min(devices.length, Math.floor(innerWidth(slot) / pitch)));
    const isSingle = devices.length === 1;
    const width = Math.min(
      slot.width - 6,
      Math.max(SINGLE_BOX.width, columns * pitch + 2 * BOX_PADDING),
    );
    const height = isSingle
      ? SINGLE_BOX.height
      : LABEL_HEIGHT + Math.ceil(devices.length / columns) * pitch + BOX_PADDING;
    const box = {
      x: Math.round(slot.x + (slot.width - width) / 2),
      y,
      width: Math.round(width),
      height,
      devices,
    };
    const left = Math.round(box.x + (width - columns * pitch + pitch - size) / 2);
    devices.forEach((device, i) => {
      const square = {
        x: left + (i % columns) * pitch,
        y: y + LABEL_HEIGHT + Math.floor(i / columns) * pitch,
        width: size,
        height: size,
      };
      layout.cells.set(device, { ...(isSingle ? box : square), device, box });
    });
    layout.boxes.push(box);
    layout.height = Math.max(layout.height, y + height);
  }
  const count = slots.reduce((sum, slot) => sum + slot.group.devices.length, 0);
  layout.rows.push({ title, count, y });
}

/**
 * @param {Box} one
 * @param {Box} other
 * @returns {Point[]}
 */
function lineBetween(one, other) {
  const [upper, lower] = one.y <= other.y ? [one, other] : [other, one];
  const end = { x: lower.x + lower.width / 2, y: lower.y };
  const x = upper.x + upper.width / 2;
  if (upper.y !== lower.y) {
    return [{ x, y: upper.y + upper.height }, end];
  }
  const y = end.y - 8 - Math.min(Math.abs(end.x - x) / 30, 14);
  const lean = x < end.x ? 10 : -10;
  return [{ x, y: end.y }, { x: x + lean, y }, { x: end.x - lean, y }, end];
}

/**
 * @param {Layout} layout
 * @param {Device[]} devices
 */
function addBundles(layout, devices) {
  const { boxes, cells } = layout;
  const numbers = new Map(boxes.map((box, i) => [box, i]));
  /** @param {Link} link */
  const pairOf = (link) => {
    const [a, b] = link.ports.map(
      (port) => numbers.get(/** @type {Cell} */ (cells.get(port.device)).box) ?? 0,
    );
    return Math.min(a, b) * boxes.length + Math.max(a, b);
  };
  const drawn = linksOf(devices).filter((link) =>
    link.ports.every((port) => cells.has(port.device)),
  );
  for (const [pair, links] of groupBy(drawn, pairOf)) {
    const points = lineBetween(boxes[Math.floor(pair / boxes.length)], boxes[pair % boxes.length]);
    layout.bundles.push({ links, points });
  }
}

/**
 * @param {Layout} layout
 * @param {Slot[]} leaves
 * @param {number} y
 */
function addRails(layout, leaves, y) {
  layout.height += 26;
  for (const [rail, slots] of groupBy(leaves, (slot) => slot.group.rail)) {
    const width = slots.length * slots[0].width - 2;
    if (rail !== NO_RAIL) {
      layout.rails.push({ rail, x: slots[0].x + 1, y, width, height: layout.height - y });
    }
  }
}

/**
 * @param {Device[]} devices Of a plane.
 * @param {number} width
 */
export function layOut(devices, width) {
  const room = width - GUTTER;
  const { adapters, tiers } = groupPlane(devices, Math.floor(room / SLOT_WIDTH_MIN));
  /** @type {Layout} */
  const layout = {
    width,
    height: 26,
    boxes: [],
    cells: new Map(),
    bundles: [],
    rows: [],
    rails: [],
  };
  for (const tier of tiers.slice(1).reverse()) {
    addRow(layout, tier.title, spread(tier.groups, GUTTER, room), CELL_ROOM.switches);
    layout.height += Math.max(70, Math.round(TIER_GAPS / Math.max(tiers.length - 1, 1.3)));
  }

  // Adapters that are on no leaf get a column of their own.
  const byLeaves = groupBy(adapters, (group) => group.under);
  const columns = spread(
    [...(tiers[0]?.groups ?? []), ...(byLeaves.has(undefined) ? [undefined] : [])],
    GUTTER,
    room,
  );
  const leaves = /** @type {Slot[]} */ (columns.filter((column) => column.group));
  const railsTop = layout.height - 8;
  if (leaves.length > 0) {
    addRow(layout, tiers[0].title, leaves, CELL_ROOM.switches);
    layout.height += ADAPTER_GAP;
  }
  const slots = columns.flatMap((column) =>
    spread(byLeaves.get(column.group) ?? [], column.x, column.width),
  );
  addRow(layout, "Adapter", slots, CELL_ROOM.adapters);
  addRails(layout, leaves, railsTop);
  addBundles(layout, devices);
  return layout;
}
