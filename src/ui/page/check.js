// The view of what `verbena check` found.
import { findingColour } from "./colours.js";
import { html } from "./dom.js";
import { Explorer } from "./explorer.js";
import { deviceOf, groupBy, readFabric } from "./fabric.js";
import { formatBandwidth, formatBytes, formatCount, formatShare } from "./format.js";
import { card, nameLink, remark, stack, tiles } from "./widgets.js";

/**
 * @typedef {import("./fabric.js").Fabric} Fabric
 * @typedef {import("./painter.js").Mark} Mark
 *
 * @typedef {object} Finding
 * @property {string} title
 * @property {number} count
 * @property {string} fix
 * @property {string[]} ports
 * @property {{all_reduce_loss: number, scattered_loss: number} | null} cost
 * @property {{ports: string[], detail: string}[]} items
 *
 * @typedef {object} Check
 * @property {string} fabric
 * @property {string | null} against
 * @property {number} hosts
 * @property {number} adapters
 * @property {number} switches
 * @property {string[]} notes
 * @property {{bytes: number, busbw_GBps: number, mended_busbw_GBps: number, loss: number} | null} all_reduce
 * @property {Finding[]} findings
 */

const ITEMS_OPEN = 2;
const ITEMS_LISTED = 200;
const ITEM_PORTS_LISTED = 4;

/**
 * It marks the links of all the ports, and the devices that have the most of them: the one wrong
 * switch, say, and not all its neighbours.
 * @param {Fabric} fabric
 * @param {Finding} finding
 * @param {number} index
 * @returns {Mark}
 */
function markOf(fabric, finding, index) {
  const named = [...groupBy(finding.ports, (name) => deviceOf(fabric, name))];
  const most = named.reduce(
    (count, [device, names]) => Math.max(count, device ? names.length : 0),
    0,
  );
  return {
    colour: findingColour(index),
    label: String(index + 1),
    links: new Set(finding.ports.flatMap((name) => fabric.portNamed.get(name)?.link ?? [])),
    devices: new Set(
      named.flatMap(([device, names]) => (device && 2 * names.length >= most ? [device] : [])),
    ),
  };
}

/**
 * @param {Finding["items"]} items
 * @param {Fabric | null} fabric
 */
function itemList(items, fabric) {
  /** @param {string} name */
  const named = (name) => (fabric && deviceOf(fabric, name) ? nameLink(name) : name);
  const entries = items.slice(0, ITEMS_LISTED).map(({ ports, detail }) => {
    // A port that the sentence names becomes a link there, and the others are listed after it.
    const words = detail.split(/([\w.-]+(?:\/[\w.-]*\w)+)/);
    const others = ports.filter((name) => !words.includes(name));
    const listed = others
      .slice(0, ITEM_PORTS_LISTED)
      .flatMap((name, i) => [i === 0 ? " (" : ", ", named(name)]);
    const rest = others.length - ITEM_PORTS_LISTED;
    return html(
      "li",
      {},
      ...words.map((word, i) => (i % 2 ? named(word) : word)),
      ...listed,
      rest > 0 && ` and ${formatCount(rest)} more`,
      others.length > 0 && ")",
    );
  });
  const rest = items.length - entries.length;
  return html("ul", {}, ...entries, rest > 0 && html("li", {}, `and ${formatCount(rest)} more`));
}

/**
 * @param {number} loss
 * @param {number} scatteredLoss
 */
function costLine(loss, scatteredLoss) {
  const cost =
    loss === 1
      ? "An all-reduce cannot run on all hosts"
      : `Costs ${loss < 0.001 ? "under 0.1%" : formatShare(loss)} of an all-reduce`;
  const worse =
    scatteredLoss - loss >= 0.001 &&
    `; ${formatShare(scatteredLoss)} with the job's hosts scattered`;
  return html(
    "p",
    { class: loss >= 0.001 || worse ? "bad" : "faint" },
    html("strong", {}, cost),
    worse,
  );
}

/**
 * @param {Finding} finding
 * @param {number} index
 * @param {Explorer | null} explorer
 */
function findingCard(finding, index, explorer) {
  const { items, cost } = finding;
  const fabric = explorer?.fabric ?? null;
  const mark = explorer?.extras.marks?.[index];
  const more = items.slice(ITEMS_OPEN);
  return html(
    "section",
    { class: "card stack finding" },
    html(
      "div",
      { class: "row" },
      html(
        "span",
        { class: "badge", style: `background: ${findingColour(index)}` },
        String(index + 1),
      ),
      html("h2", {}, `${finding.title} (${formatCount(finding.count)})`),
      mark &&
        html("button", { click: () => explorer.map.choose(mark.devices, mark.links) }, "Show"),
    ),
    cost && costLine(cost.all_reduce_loss, cost.scattered_loss),
    itemList(items.slice(0, ITEMS_OPEN), fabric),
    more.length > 0 &&
      html(
        "details",
        {},
        html("summary", {}, `${formatCount(more.length)} more`),
        itemList(more, fabric),
      ),
    html("p", {}, html("strong", {}, "Fix: "), finding.fix),
  );
}

/** @param {Check} check */
function checkTiles(check) {
  const run = check.all_reduce;
  return tiles([
    ["Findings", formatCount(check.findings.length), check.findings.length > 0],
    [`All-reduce of ${formatBytes(run?.bytes ?? 0)}`, run && formatBandwidth(run.busbw_GBps)],
    ["Once mended", run && formatBandwidth(run.mended_busbw_GBps)],
    ["Lost", run && formatShare(run.loss), Boolean(run?.loss)],
    ["Hosts", formatCount(check.hosts)],
    ["Adapters", formatCount(check.adapters)],
    ["Switches", formatCount(check.switches)],
  ]);
}

/**
 * @param {Check} check
 * @param {import("./fabric.js").Topology} [topology]
 * @returns {import("./main.js").View}
 */
export function checkView(check, topology) {
  const { findings } = check;
  const title = `Check of ${check.fabric}${check.against ? ` against ${check.against}` : ""}`;
  /** @param {Explorer | null} explorer */
  const home = (explorer) => [
    findings.length === 0 &&
      card("No findings", remark("None of the faults that the check looks for is here.")),
    ...findings.map((finding, index) => findingCard(finding, index, explorer)),
    ...check.notes.map((note) => remark(note)),
  ];
  if (!topology) {
    return { title, parts: [checkTiles(check), stack(...home(null))] };
  }
  const fabric = readFabric(topology);
  const marks = findings.map((finding, index) => markOf(fabric, finding, index));
  /** @type {(isAbout: (name: string) => boolean, explorer: Explorer) => HTMLElement[]} */
  const cardsAbout = (isAbout, explorer) =>
    findings.flatMap((finding, index) => {
      const items = finding.items.filter((item) => item.ports.some(isAbout));
      return finding.ports.some(isAbout)
        ? [findingCard({ ...finding, items }, index, explorer)]
        : [];
    });
  const explorer = new Explorer(fabric, {
    marks,
    home,
    port: (port, self) =>
      cardsAbout((name) => port.link.ports.some((end) => end.name === name), self),
    devices: (devices, self) =>
      cardsAbout((name) => devices.some((device) => device === deviceOf(fabric, name)), self),
  });
  return { title, parts: [checkTiles(check), explorer.element] };
}
