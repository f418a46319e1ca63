// The views of `verbena plan` and `verbena compare`.
import { seriesColour } from "./colours.js";
import { html, refill } from "./dom.js";
import { Explorer } from "./explorer.js";
import { readFabric } from "./fabric.js";
import { formatBandwidth, formatBytes, formatCount, formatRate, formatTime } from "./format.js";
import { bar, card, remark, stack, table, tabs, tiles } from "./widgets.js";

/**
 * @typedef {import("./fabric.js").Topology} Topology
 * @typedef {Record<keyof typeof PLANE_COUNTS | "bisection_Gbps", number | null>} PlaneCounts
 * @typedef {{total: number, currency?: string, missing: string[]} | null} Total
 * @typedef {{part: string, plane: string, count: number, price: number | null, watts: number | null}} Part
 * @typedef {PlaneCounts & {link_layer: string, hosts: number, gpus: number, north_south: PlaneCounts,
 *           parts: Part[], cost: Total, power: Total}} Design
 *
 * @typedef {{time_us: number, busbw_GBps: number | null, bottleneck: string, failure?: string}} Outcome
 * @typedef {{workload: string, bytes: number, speedup: number | null, results: Outcome[]}} Workload
 */

const PLANE_COUNTS = {
  adapters: "Adapters",
  leaf_switches: "Leaf switches",
  spine_switches: "Spine switches",
  core_switches: "Core switches",
  cables: "Cables",
  transceivers: "Transceivers",
};

/**
 * @param {PlaneCounts} plane
 * @returns {[string, string][]}
 */
function planeFigures(plane) {
  const keys = /** @type {(keyof typeof PLANE_COUNTS)[]} */ (Object.keys(PLANE_COUNTS));
  return [
    ...keys.map(
      (key) => /** @type {[string, string]} */ ([PLANE_COUNTS[key], formatCount(plane[key])]),
    ),
    ["Bisection", plane.bisection_Gbps ? formatRate(plane.bisection_Gbps * 1e9) : "–"],
  ];
}

/**
 * @param {Design} design
 * @returns {[string, string | null][]}
 */
function designFigures(design) {
  /** @type {(total: Total, unit?: string) => string | null} */
  const sum = (total, unit) =>
    total && `${total.missing.length > 0 ? "over " : ""}${formatCount(total.total)} ${unit ?? ""}`;
  return [
    ["GPUs", formatCount(design.gpus)],
    ...planeFigures(design),
    ["Cost", sum(design.cost, design.cost?.currency)],
    ["Power", sum(design.power, "W")],
  ];
}

/** @param {Design} design */
function billCards(design) {
  const isPriced = Boolean(design.cost || design.power);
  const titles = ["Part", "For", "#Count", ...(isPriced ? ["#Price each", "#Watts each"] : [])];
  const rows = design.parts.map(({ part, plane, count, price, watts }) =>
    [part, plane, ...[count, price, watts].map(formatCount)].slice(0, titles.length),
  );
  return [
    card(
      "Bill of materials",
      table(titles, rows),
      !isPriced && remark("For cost and power, give your price list with --prices."),
    ),
    Boolean(design.north_south.adapters) &&
      card("North-south plane", table(["", "#"], planeFigures(design.north_south))),
  ];
}

/**
 * @param {Design} design
 * @param {Topology} [topology]
 */
function designSheet(design, topology) {
  const home = () => billCards(design);
  return topology ? new Explorer(readFabric(topology), { home }).element : stack(...home());
}

/**
 * @param {Design & {system: string, nodes: number, oversubscription: number}} plan
 * @param {Topology} [topology]
 * @returns {import("./main.js").View}
 */
export function planView(plan, topology) {
  return {
    title: `Plan for ${formatCount(plan.nodes)} × ${plan.system}, ${plan.link_layer}, ${plan.oversubscription}:1`,
    parts: [tiles(designFigures(plan)), designSheet(plan, topology)],
  };
}

/** @param {Workload} workload */
function workloadRow({ workload, bytes, speedup, results }) {
  const longest = Math.max(...results.map((result) => result.time_us ?? 0));
  const cells = results.map((result, index) => {
    if (result.failure) {
      return html("span", { class: "bad" }, result.failure);
    }
    const facts = [result.busbw_GBps && formatBandwidth(result.busbw_GBps), result.bottleneck];
    const time = bar(result.time_us / longest, seriesColour(index), formatTime(result.time_us));
    return html("div", {}, time, remark(facts.filter(Boolean).join(", ")));
  });
  return [
    `${workload} of ${formatBytes(bytes)}`,
    ...cells,
    speedup ? `${speedup.toFixed(2)}×` : "–",
  ];
}

/**
 * @param {{designs: (Design & {fabric: string, findings: number})[], workloads: Workload[]}} comparison
 * @param {Topology[]} topologies
 * @returns {import("./main.js").View}
 */
export function compareView({ designs, workloads }, topologies) {
  const names = designs.map((design, index) => `${"AB"[index]}: ${design.fabric}`);
  const [first, second] = designs.map((design) => [
    ...designFigures(design),
    ["Findings", formatCount(design.findings)],
  ]);
  const hardware = first
    .map(([title, value], i) => [title, value, second[i][1]])
    .filter((row) => row[1] || row[2]);
  const sheet = stack();
  const chooser = tabs(names, (index) =>
    refill(sheet, designSheet(designs[index], topologies[index])),
  );
  chooser.choose(0);
  const cards = [
    card("Workloads", table(["Workload", ...names, "#Speed of B"], workloads.map(workloadRow))),
    card("Hardware", table(["", ...names.map((name) => `#${name}`)], hardware)),
  ];
  return {
    title: `${designs[0].fabric} compared with ${designs[1].fabric}`,
    parts: [html("div", { class: "columns" }, ...cards), chooser.element, sheet],
  };
}
