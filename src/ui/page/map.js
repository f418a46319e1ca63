// The map of a fabric: its planes, its size, and what the pointer is over.
import { html } from "./dom.js";
import { linksOf, planesOf } from "./fabric.js";
import { formatAmount, formatShare } from "./format.js";
import { layOut } from "./layout.js";
import { labelsOf, paintMap, peakLoad } from "./painter.js";
import { tabs } from "./widgets.js";

/**
 * @typedef {import("./layout.js").Point} Point
 * @typedef {import("./fabric.js").Device} Device
 * @typedef {import("./fabric.js").Link} Link
 * @typedef {{title: string, devices: Device[], links: Link[]}} Hit
 */

const MAP_WIDTH_MIN = 560;
const LINE_REACH = 5;

/**
 * @param {Point} point
 * @param {Point} from
 * @param {Point} to
 */
function distanceToSegment(point, from, to) {
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const along = ((point.x - from.x) * dx + (point.y - from.y) * dy) / (dx * dx + dy * dy);
  const share = Math.max(0, Math.min(1, along));
  return Math.hypot(from.x + share * dx - point.x, from.y + share * dy - point.y);
}

/**
 * @param {import("./layout.js").Layout} layout
 * @param {Point} point
 * @returns {Hit | null}
 */
function hitAt(layout, point) {
  /** @param {import("./layout.js").Rectangle | undefined} area */
  const holds = (area) =>
    area &&
    point.x >= area.x &&
    point.x <= area.x + area.width &&
    point.y >= area.y &&
    point.y <= area.y + area.height;
  const box = layout.boxes.find(holds);
  if (box) {
    const device = box.devices.find((member) => holds(layout.cells.get(member)));
    const devices = device ? [device] : box.devices;
    return { title: labelsOf(devices)[0], devices, links: linksOf(devices) };
  }
  let [nearest, reach] = [/** @type {Link[]} */ ([]), LINE_REACH];
  for (const { links, points } of layout.bundles) {
    const distance = Math.min(
      ...points.slice(1).map((to, i) => distanceToSegment(point, points[i], to)),
    );
    if (distance < reach) {
      [nearest, reach] = [links, distance];
    }
  }
  if (nearest.length === 0) {
    return null;
  }
  const ends = nearest[0].ports.map(
    (port) => labelsOf(layout.cells.get(port.device)?.box.devices ?? [port.device])[0],
  );
  return { title: ends.join(" to "), devices: [], links: nearest };
}

/** @param {Hit} hit */
function describeHit({ title, links }) {
  const faulty = links.filter((link) => link.state !== "active").length;
  const load = peakLoad(links);
  const facts = [
    formatAmount(links.length, "link"),
    faulty && `${faulty} faulty`,
    load && `up to ${formatShare(load)} full`,
  ];
  return `${title}\n${facts.filter(Boolean).join(", ")}`;
}

export class FabricMap {
  /**
   * @param {import("./fabric.js").Fabric} fabric
   * @param {import("./painter.js").Mark[]} marks
   * @param {(hit: Hit | null) => void} onClick
   */
  constructor(fabric, marks, onClick) {
    this.planes = planesOf(fabric);
    this.plane = 0;
    this.marks = marks;
    /** @type {import("./painter.js").Parts} */
    this.chosen = { links: new Set(), devices: new Set() };
    this.layout = layOut([], 0);
    this.tabs = tabs(
      this.planes.map((plane) => plane.title),
      (plane) => {
        this.plane = plane;
        this.arrange();
      },
    );
    this.tip = html("div", { class: "tip" });
    this.canvas = html("canvas", { role: "img", "aria-label": "The fabric, by tier and rail" });
    this.canvas.onmousemove = (event) => this.hover(event);
    this.canvas.onmouseleave = () => this.tip.replaceChildren();
    this.canvas.onclick = (event) =>
      onClick(hitAt(this.layout, { x: event.offsetX, y: event.offsetY }));
    this.element = html("div", { class: "scroll" }, this.canvas, this.tip);
    // Drawing changes the height, which must not happen while sizes are being reported.
    new ResizeObserver(() =>
      requestAnimationFrame(() => this.width() !== this.layout.width && this.arrange()),
    ).observe(this.element);
  }

  width() {
    return Math.max(this.element.clientWidth, MAP_WIDTH_MIN);
  }

  arrange() {
    this.layout = layOut(this.planes[this.plane].devices, this.width());
    this.paint();
  }

  paint() {
    paintMap(this.canvas, this.layout, this.marks, this.chosen);
  }

  /**
   * Highlights these, and turns to their plane.
   * @param {Iterable<Device>} devices
   * @param {Iterable<Link>} links
   */
  choose(devices, links) {
    this.chosen = { devices: new Set(devices), links: new Set(links) };
    const touched = new Set([
      ...this.chosen.devices,
      ...[...this.chosen.links].map((link) => link.ports[0].device),
    ]);
    const holders = this.planes.map((plane) => plane.devices.some((device) => touched.has(device)));
    if (holders.includes(true) && !holders[this.plane]) {
      this.tabs.choose(holders.indexOf(true));
    } else {
      this.paint();
    }
  }

  /** @param {MouseEvent} event */
  hover(event) {
    const hit = hitAt(this.layout, { x: event.offsetX, y: event.offsetY });
    this.canvas.style.cursor = hit ? "pointer" : "";
    this.tip.textContent = hit && describeHit(hit);
    this.tip.style.left = `${event.clientX + 14}px`;
    this.tip.style.top = `${event.clientY + 14}px`;
  }
}
