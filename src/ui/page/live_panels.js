// What the panel shows of a running fabric: a port's counters, a host's processes, and a path.
import { ask, change, messageOf } from "./api.js";
import { lineChart } from "./chart.js";
import { html } from "./dom.js";
import { linkState, loadBar } from "./explorer.js";
import { peerOf } from "./fabric.js";
import { formatAmount, formatBytes, formatCount, formatPerSecond, formatRate } from "./format.js";
import { COUNTED } from "./rates.js";
import { card, nameLink, remark, table } from "./widgets.js";

/**
 * @typedef {import("./dom.js").Child} Child
 * @typedef {import("./explorer.js").Explorer} Explorer
 * @typedef {import("./fabric.js").Port} Port
 * @typedef {import("./rates.js").Rates} Rates
 *
 * @typedef {{number: number, type: string, state: string, device: string, peer: string | null,
 *            peer_number: number, sent_bytes: number}} QueuePair
 * @typedef {{key: number, kind: string, bytes: number, access: number}} Region
 * @typedef {{pid: number, command: string, queue_pairs: {count: number, items: QueuePair[]},
 *            regions: {count: number, items: Region[]}}} Process
 * @typedef {{delivered: boolean, ending: string, last: string, hops: string[], gbps: number,
 *            metres: number}} Path
 */

/** In the order of their bits in enum ibv_access_flags. */
const ACCESS_NAMES = ["local write", "write", "read", "atomic", "bind"];

/** @param {unknown} error */
function failure(error) {
  return [html("p", { class: "bad" }, messageOf(error))];
}

/** @param {number} value */
function hex(value) {
  return `0x${value.toString(16)}`;
}

/**
 * @param {Port} port
 * @param {Rates} rates
 */
function rateCharts(port, rates) {
  const x = rates.times();
  if (x.length < 2) {
    return [remark("Sampling…")];
  }
  /** @param {number} seconds */
  const formatX = (seconds) => (seconds < 0 ? `${formatCount(seconds)} s` : "now");
  /** @param {number} counted */
  const bits = (counted) => rates.history(port, counted).map((bytes) => 8 * bytes);
  const packets = {
    "packets sent": rates.history(port, COUNTED.sentPackets),
    lost: rates.history(port, COUNTED.lostPackets),
  };
  return [
    lineChart({
      x,
      lines: { sent: bits(COUNTED.sentBytes), received: bits(COUNTED.receivedBytes) },
      formatX,
      formatY: formatRate,
    }),
    lineChart({ x, lines: packets, formatX, formatY: formatPerSecond }),
  ];
}

/** @param {Port} port */
function linkButtons(port) {
  const outcome = html("div", { role: "status" });
  /** @param {string} action */
  const act = (action) => () =>
    change(`link/${action}`, { port: port.name })
      .then(() => [], failure)
      .then((parts) => outcome.replaceChildren(...parts));
  return html(
    "div",
    { class: "row" },
    html("button", { click: act("down") }, "Take link down"),
    html("button", { click: act("up") }, "Bring link up"),
    outcome,
  );
}

/**
 * @param {Port} port
 * @param {Explorer} explorer
 * @param {Rates} rates
 */
export function livePortPanel(port, explorer, rates) {
  /** @param {{lid: number, counters: Record<string, number>}} answer */
  const counters = (answer) => [
    answer.lid > 0 && remark(`LID ${answer.lid}`),
    table(
      ["", "#"],
      Object.entries(answer.counters).map(([name, count]) => [name, formatCount(count)]),
    ),
  ];
  return [
    linkButtons(port),
    card(
      "Traffic",
      explorer.changing(() => rateCharts(port, rates)),
    ),
    card(
      "Counters",
      explorer.changing(() => ask("port", { name: port.name }).then(counters, failure)),
    ),
  ];
}

/** @param {Process} process */
function processCard({ pid, command, queue_pairs: pairs, regions }) {
  const pairRows = pairs.items.map((pair) => [
    hex(pair.number),
    `${pair.type} ${pair.state}`,
    pair.device,
    pair.peer && html("span", {}, nameLink(pair.peer), ` ${hex(pair.peer_number)}`),
    formatBytes(pair.sent_bytes),
  ]);
  const regionRows = regions.items.map((region) => [
    hex(region.key),
    region.kind,
    ACCESS_NAMES.filter((_, bit) => region.access & (1 << bit)).join(", "),
    formatBytes(region.bytes),
  ]);
  return card(
    `${command || "Process"} (${pid})`,
    remark(`${formatAmount(pairs.count, "queue pair")}, ${formatAmount(regions.count, "region")}`),
    pairs.count > 0 && table(["QP", "State", "Device", "Peer", "#Sent"], pairRows, pairs.count),
    regions.count > 0 && table(["Key", "Kind", "Access", "#Size"], regionRows, regions.count),
  );
}

/**
 * @param {string} name
 * @param {Explorer} explorer
 */
export function liveHostPanel(name, explorer) {
  /** @param {{address: string, processes: Process[]}} host */
  const processes = (host) => [
    remark(`${formatAmount(host.processes.length, "process", "processes")} at ${host.address}`),
    ...host.processes.map(processCard),
  ];
  return [explorer.changing(() => ask("host", { name }).then(processes, failure))];
}

/**
 * @param {Path} path
 * @param {Port[]} hops
 */
function pathReport(path, hops) {
  const rows = hops.map((port) => [
    nameLink(port.name),
    nameLink(peerOf(port).name),
    linkState(port.link),
    loadBar(port.load),
  ]);
  const reach =
    hops.length > 0
      ? `${formatAmount(hops.length, "hop")}, ${formatCount(path.metres)} m, ${formatRate(path.gbps * 1e9)}`
      : "loopback";
  return [
    hops.length > 0 && table(["From", "To", "#Link", "#Load"], rows),
    path.delivered
      ? remark(`Delivered: ${reach}`)
      : html("p", { class: "bad" }, "Lost at ", nameLink(path.last), `: ${path.ending}`),
  ];
}

/** The form keeps its two names, and the path follows the routes as they change. */
export class Tracer {
  constructor() {
    this.fields = ["From", "To"].map((title) =>
      html("input", {
        name: title.toLowerCase(),
        placeholder: `${title} host`,
        "aria-label": title,
      }),
    );
    this.names = ["", ""];
  }

  /** @param {Explorer} explorer */
  panel(explorer) {
    const form = html("form", { class: "row" }, ...this.fields, html("button", {}, "Trace"));
    form.onsubmit = (event) => {
      event.preventDefault();
      this.names = this.fields.map((field) => field.value.trim());
      explorer.map.choose([], []);
      explorer.refresh();
    };
    return card(
      "Path",
      form,
      explorer.changing(() => this.trace(explorer, form).catch(failure)),
    );
  }

  /**
   * @param {Explorer} explorer
   * @param {HTMLElement} form
   * @returns {Promise<Child[]>}
   */
  async trace(explorer, form) {
    const [from, to] = this.names;
    if (!from || !to) {
      return [];
    }
    /** @type {Path} */
    const path = await ask("path", { from, to });
    const hops = path.hops.flatMap((name) => explorer.fabric.portNamed.get(name) ?? []);
    if (form.isConnected) {
      const links = hops.map((port) => port.link);
      explorer.map.choose(
        links.flatMap((link) => link.ports.map((port) => port.device)),
        links,
      );
    }
    return pathReport(path, hops);
  }
}
