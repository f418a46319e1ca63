// Draws a layout on a canvas. A line shows the fullest of its links, and any fault among them.
import { COLOURS, loadColour, stateColour } from "./colours.js";
import { groupBy, loadOf } from "./fabric.js";
import { formatCount } from "./format.js";
import { GUTTER, LABEL_HEIGHT } from "./layout.js";

/**
 * @typedef {import("./fabric.js").Device} Device
 * @typedef {import("./fabric.js").Link} Link
 * @typedef {import("./layout.js").Layout} Layout
 * @typedef {CanvasRenderingContext2D} Pen
 *
 * @typedef {{links: Set<Link>, devices: Set<Device>}} Parts
 * @typedef {Parts & {colour: string, label: string}} Mark
 */

const MAP_FONT = "11px system-ui, sans-serif";
/** A label may be pressed to this share of its width. */
const LABEL_SQUEEZE = 0.85;
/** A fault in a square below this width also gets a frame. */
const SMALL_CELL = 6;
/** More numbers than this for one finding would hide the map. */
const BADGES_MAX = 6;

/**
 * @param {Pen} pen
 * @param {import("./layout.js").Bundle} bundle
 * @param {string} colour
 * @param {number} width
 */
function strokeBundle(pen, bundle, colour, width) {
  pen.beginPath();
  bundle.points.forEach((point) => pen.lineTo(point.x, point.y));
  pen.strokeStyle = colour;
  pen.lineWidth = width;
  pen.stroke();
}

/** @param {Link[]} links */
export function peakLoad(links) {
  return links.reduce((most, link) => Math.max(most, loadOf(link)), 0);
}

/** @param {Link[]} links */
function worstState(links) {
  const colours = links.map((link) => stateColour(link.state));
  return colours.includes(COLOURS.down) ? COLOURS.down : colours.find(Boolean);
}

/**
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Mark[]} marks
 * @param {Parts} chosen
 */
function paintBundles(pen, layout, marks, chosen) {
  const thin = layout.bundles.length > 200 ? 0.6 : 1;
  const lines = layout.bundles
    .map((bundle) => ({
      bundle,
      load: peakLoad(bundle.links),
      isChosen: bundle.links.some((link) => chosen.links.has(link)),
    }))
    .sort((a, b) => Number(a.isChosen) - Number(b.isChosen) || a.load - b.load);
  const busy = lines.filter((line) => line.load > 0).length > 100 ? thin : 2.5;
  for (const { bundle, load, isChosen } of lines) {
    if (isChosen) {
      strokeBundle(pen, bundle, COLOURS.halo, 7);
    }
    const quiet = isChosen ? COLOURS.ink : COLOURS.idle;
    strokeBundle(pen, bundle, load > 0 ? loadColour(load) : quiet, load > 0 ? busy : thin);
  }
  // The rarest fault is drawn last, so that a widespread one does not cover it.
  for (const mark of [...marks].sort((a, b) => b.links.size - a.links.size)) {
    const marked = layout.bundles.filter((bundle) =>
      bundle.links.some((link) => mark.links.has(link)),
    );
    marked.forEach((bundle) =>
      strokeBundle(pen, bundle, mark.colour, marked.length > 40 ? 1 : 2.2),
    );
  }
  pen.setLineDash([5, 4]);
  for (const bundle of layout.bundles) {
    const colour = worstState(bundle.links);
    if (colour) {
      strokeBundle(pen, bundle, colour, 2.5);
    }
  }
  pen.setLineDash([]);
}

/**
 * What a box may be called, from the longest to the shortest.
 * @param {Device[]} devices
 */
export function labelsOf(devices) {
  const [first, last] = [devices[0], devices[devices.length - 1]].map(
    (device) => device.host ?? device.name,
  );
  const [from, to] = [first, last].map((name) => name.match(/\d+$/)?.[0] ?? name);
  if (first === last) {
    return [devices.length === 1 ? devices[0].name : first, first, from];
  }
  const count = new Set(devices.map((device) => device.host ?? device.name)).size;
  const isSeries =
    first.slice(0, -from.length) === last.slice(0, -to.length) &&
    Number(to) - Number(from) === count - 1;
  return isSeries
    ? [`${first}–${to}`, `${from}–${to}`, `${from}…`]
    : [`${first} +${count - 1}`, `${from} +${count - 1}`, `${from}…`];
}

/**
 * All boxes of a row get the same form of label: the longest that fits them.
 * @param {Pen} pen
 * @param {import("./layout.js").Box[]} row
 */
function paintLabels(pen, row) {
  const labels = row.map((box) => labelsOf(box.devices));
  /** @type {(i: number, form: number) => boolean} */
  const fits = (i, form) =>
    pen.measureText(labels[i][form]).width * LABEL_SQUEEZE < row[i].width - 4;
  const form = [0, 1].find((each) => row.every((_, i) => fits(i, each))) ?? 2;
  row.forEach((box, i) => {
    const middle = box.devices.length > 1 ? LABEL_HEIGHT / 2 + 1 : box.height / 2 - 1;
    const label = fits(i, form)
      ? labels[i][form]
      : `…${labels[i][0].slice(-Math.floor(box.width / 8))}`;
    pen.fillText(label, box.x + box.width / 2, box.y + middle, box.width - 4);
  });
}

/**
 * The colour of a device that a finding names or that is cut off; else null.
 * @param {Device} device
 * @param {Mark[]} marks
 */
function faultOf(device, marks) {
  const links = device.ports.map((port) => port.link);
  const mark = marks.find(
    (each) =>
      each.devices.has(device) || (device.host && links.some((link) => each.links.has(link))),
  );
  const isCutOff = links.every((link) => link.state !== "active");
  return mark?.colour ?? (isCutOff ? worstState(links) : null) ?? null;
}

/**
 * @param {Pen} pen
 * @param {import("./layout.js").Cell} cell
 * @param {string | null} fault
 */
function paintCell(pen, cell, fault) {
  const links = cell.device.ports.map((port) => port.link);
  const load = peakLoad(links);
  const colour = fault || (load > 0 ? loadColour(load) : COLOURS.cell);
  pen.fillStyle = colour;
  if (cell.box.devices.length > 1) {
    pen.globalAlpha = fault || links.length > 0 ? 1 : 0.3;
    pen.fillRect(cell.x, cell.y, cell.width, cell.height);
  } else {
    pen.globalAlpha = 0.25;
    pen.fillRect(cell.x, cell.y, cell.width, cell.height);
    pen.globalAlpha = 1;
    pen.fillRect(cell.x, cell.y + cell.height - 4, cell.width, 4);
  }
  pen.globalAlpha = 1;
  if (fault && cell.width < SMALL_CELL) {
    pen.strokeStyle = fault;
    pen.lineWidth = 1;
    pen.strokeRect(cell.x - 2.5, cell.y - 2.5, cell.width + 5, cell.height + 5);
  }
}

/**
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Mark[]} marks
 * @param {Parts} chosen
 */
function paintBoxes(pen, layout, marks, chosen) {
  pen.fillStyle = "white";
  layout.boxes.forEach((box) => pen.fillRect(box.x, box.y, box.width, box.height));
  [...layout.cells.values()]
    .map((cell) => ({ cell, fault: faultOf(cell.device, marks) }))
    .sort((a, b) => Number(Boolean(a.fault)) - Number(Boolean(b.fault)))
    .forEach(({ cell, fault }) => paintCell(pen, cell, fault));
  pen.lineWidth = 1;
  pen.strokeStyle = COLOURS.idle;
  pen.fillStyle = COLOURS.ink;
  layout.boxes.forEach((box) =>
    pen.strokeRect(box.x + 0.5, box.y + 0.5, box.width - 1, box.height - 1),
  );
  groupBy(layout.boxes, (box) => box.y).forEach((row) => paintLabels(pen, row));
  pen.lineWidth = 2;
  pen.strokeStyle = COLOURS.ink;
  for (const device of chosen.devices) {
    const cell = layout.cells.get(device);
    if (cell) {
      pen.strokeRect(cell.x - 1, cell.y - 1, cell.width + 2, cell.height + 2);
    }
  }
}

/**
 * Numbers the boxes that hold a finding.
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Mark[]} marks
 */
function paintBadges(pen, layout, marks) {
  const taken = new Map();
  pen.font = `bold ${MAP_FONT}`;
  for (const mark of marks) {
    const boxes = layout.boxes.filter((box) =>
      box.devices.some((device) => mark.devices.has(device)),
    );
    for (const box of boxes.slice(0, BADGES_MAX)) {
      const place = taken.get(box) ?? 0;
      const x = box.x + 8 + 17 * place;
      taken.set(box, place + 1);
      pen.beginPath();
      pen.arc(x, box.y - 7, 9, 0, 2 * Math.PI);
      pen.fillStyle = mark.colour;
      pen.fill();
      pen.fillStyle = "white";
      pen.fillText(mark.label, x, box.y - 6);
    }
  }
}

/**
 * @param {Pen} pen
 * @param {Layout} layout
 */
function paintBackground(pen, layout) {
  for (const band of layout.rails) {
    pen.fillStyle = COLOURS.band;
    pen.fillRect(band.x, band.y, band.width, band.height);
    pen.fillStyle = COLOURS.faint;
    pen.fillText(`Rail ${band.rail}`, band.x + band.width / 2, band.y + band.height - 11);
  }
  for (const row of layout.rows) {
    pen.fillStyle = COLOURS.ink;
    pen.fillText(row.title, GUTTER / 2 - 4, row.y + 7);
    pen.fillStyle = COLOURS.faint;
    pen.fillText(formatCount(row.count), GUTTER / 2 - 4, row.y + 21);
  }
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Layout} layout
 * @param {Mark[]} marks
 * @param {Parts} chosen
 */
export function paintMap(canvas, layout, marks, chosen) {
  const pen = /** @type {Pen} */ (canvas.getContext("2d"));
  canvas.width = layout.width * devicePixelRatio;
  canvas.height = layout.height * devicePixelRatio;
  canvas.style.width = `${layout.width}px`;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = MAP_FONT;
  pen.textAlign = "center";
  pen.textBaseline = "middle";
  paintBackground(pen, layout);
  paintBundles(pen, layout, marks, chosen);
  paintBoxes(pen, layout, marks, chosen);
  paintBadges(pen, layout, marks);
}
