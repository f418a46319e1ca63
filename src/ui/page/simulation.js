// The view of a result of `verbena sim`.
import { lineChart } from "./chart.js";
import { seriesColour } from "./colours.js";
import { html } from "./dom.js";
import { Explorer, loadBar } from "./explorer.js";
import { peerOf, readFabric } from "./fabric.js";
import {
  formatBandwidth,
  formatBytes,
  formatCount,
  formatRate,
  formatShare,
  formatTime,
} from "./format.js";
import { bar, card, nameLink, remark, table, tiles } from "./widgets.js";

/**
 * @typedef {Record<"p50" | "p90" | "p99" | "max" | "transfers", number>} Completions
 * @typedef {{workload: string, ranks: number, size_bytes: number, time_us: number, network_Gbps: number,
 *            busbw_GBps?: number, algbw_GBps?: number, completion_us: Completions}} Job
 * @typedef {Job & {fabric: string, level: string, routing: string, flow_control: string, cc: string,
 *           data_packets: number, drops: number, failure?: string, note?: string, jobs: Job[],
 *           bottleneck: {kind: string, place: string}, sweep?: Job[]}} Run
 *
 * @typedef {Record<"bps" | "queue_bytes" | "paused_ports" | "pauses" | "marks" | "drops", number[]>} Series
 * @typedef {object} Traffic Of the last size and the first seed; traffic.c makes it.
 * @property {[name: string, load: number, bytes: number, queueBytes: number, pausedUs: number,
 *            drops: number][]} ports The fullest come first.
 * @property {number[]} [time_us] The ends of the series' intervals.
 * @property {Series} [fabric]
 * @property {Record<string, Series>} [series] Of some ports, by name.
 */

const HOTTEST_SHOWN = 12;
const PERCENTILES = /** @type {const} */ (["p50", "p90", "p99", "max"]);

/** @param {Run} run */
function runTiles(run) {
  const { kind, place } = run.bottleneck;
  return tiles([
    ["Time", formatTime(run.time_us), Boolean(run.failure)],
    ["Bus bandwidth", run.busbw_GBps ? formatBandwidth(run.busbw_GBps) : null],
    ["Over the network", formatRate(run.network_Gbps * 1e9)],
    ["Ranks", formatCount(run.ranks)],
    ["Data packets", formatCount(run.data_packets)],
    ["Drops", formatCount(run.drops), run.drops > 0],
    ["Bottleneck", `${kind} ${place}`],
  ]);
}

/** @param {Job[]} sweep */
function sweepCards(sweep) {
  const axis = { x: sweep.map((job) => job.size_bytes), formatX: formatBytes, isSweep: true };
  /** @type {Record<string, number[]>} */
  const bandwidths =
    sweep[0].busbw_GBps === undefined
      ? { "over the network": sweep.map((job) => job.network_Gbps / 8) }
      : {
          bus: sweep.map((job) => job.busbw_GBps ?? 0),
          algorithm: sweep.map((job) => job.algbw_GBps ?? 0),
        };
  const times = {
    "whole run": sweep.map((job) => job.time_us),
    "median transfer": sweep.map((job) => job.completion_us.p50),
    "slowest transfer": sweep.map((job) => job.completion_us.max),
  };
  const lines = Object.fromEntries(
    Object.entries(times).filter(([, line]) => line.every((us) => us > 0)),
  );
  return [
    card(
      "Bandwidth against size",
      lineChart({ ...axis, lines: bandwidths, formatY: formatBandwidth }),
    ),
    Object.keys(lines).length > 0 &&
      card(
        "Time against size",
        lineChart({ ...axis, lines, formatY: formatTime, isLogarithmic: true }),
      ),
  ];
}

/** @param {Run} run */
function completionCard(run) {
  const times = run.jobs.map((job) => job.completion_us);
  const longest = Math.max(...times.map((time) => time.max)) || 1;
  const rows = PERCENTILES.map((key) => [
    key,
    ...times.map((time, i) => bar(time[key] / longest, seriesColour(i), formatTime(time[key]))),
  ]);
  const counts = ["transfers", ...times.map((time) => formatCount(time.transfers))];
  return card(
    "Completion times",
    table(["", ...run.jobs.map((job) => job.workload)], [counts, ...rows]),
    remark(
      `At the ${run.level} level, with ${run.routing} routing, flow control ${run.flow_control} and congestion control ${run.cc}.`,
    ),
    run.note && remark(run.note),
  );
}

/**
 * @param {number[]} x
 * @param {Series} series
 * @param {boolean} isOfPort
 */
function seriesCards(x, series, isOfPort) {
  const axis = { x, formatX: formatTime };
  const events = Object.entries({
    "pause frames": series.pauses,
    "ECN marks": series.marks,
    drops: series.drops,
  });
  const seen = events.filter(([, counts]) => counts.some(Boolean));
  const [sent, queue, paused] = isOfPort
    ? ["sent", "queue", "share of the time"]
    : ["sent by hosts", "deepest queue", "ports that wait"];
  return [
    card(
      "Throughput over time",
      lineChart({ ...axis, lines: { [sent]: series.bps }, formatY: formatRate }),
    ),
    card(
      "Queues over time",
      lineChart({
        ...axis,
        lines: { [queue]: series.queue_bytes },
        formatY: formatBytes,
        isBytes: true,
      }),
    ),
    card(
      "Pauses over time",
      lineChart({
        ...axis,
        lines: { [paused]: series.paused_ports },
        formatY: isOfPort ? formatShare : formatCount,
      }),
    ),
    seen.length > 0 &&
      card(
        "Events in each interval",
        lineChart({ ...axis, lines: Object.fromEntries(seen), formatY: formatCount }),
      ),
  ];
}

/**
 * @param {Run} run
 * @param {Traffic} traffic
 * @param {import("./fabric.js").Topology} topology
 */
function trafficMap(run, traffic, topology) {
  const fabric = readFabric(topology);
  /** @param {number} bytes */
  const queueText = (bytes) => (run.level === "flow" ? "–" : formatBytes(bytes));
  const uses = traffic.ports.flatMap(([name, load, bytes, queueBytes, pausedUs, drops]) => {
    const port = fabric.portNamed.get(name);
    return port ? [{ port, load, bytes, queueBytes, pausedUs, drops }] : [];
  });
  uses.forEach(({ port, load }) => (port.load = load));
  const rows = uses
    .slice(0, HOTTEST_SHOWN)
    .map(({ port, queueBytes }) => [
      nameLink(port.name),
      nameLink(peerOf(port).name),
      queueText(queueBytes),
      loadBar(port.load),
    ]);

  /** @param {import("./fabric.js").Port} port */
  const portPanel = (port) => {
    const use = uses.find((each) => each.port === port);
    const series = traffic.series?.[port.name];
    const facts = use && [
      ["Sent", formatBytes(use.bytes)],
      ["Mean load", loadBar(port.load)],
      ["Deepest queue", queueText(use.queueBytes)],
      ["Paused", formatTime(use.pausedUs)],
      ["Drops", formatCount(use.drops)],
    ];
    return [
      card("In this run", facts ? table(["", "#"], facts) : remark("It sent nothing.")),
      ...(series && traffic.time_us ? seriesCards(traffic.time_us, series, true) : []),
    ];
  };
  const home = () => [
    card(
      "Hottest links",
      rows.length > 0
        ? table(["From", "To", "#Queue", "#Load"], rows)
        : remark("Nothing crossed the network."),
    ),
    completionCard(run),
  ];
  return new Explorer(fabric, { load: "Mean load:", home, port: portPanel }).element;
}

/**
 * @param {Run} run
 * @param {Traffic | null} traffic
 * @param {import("./fabric.js").Topology} [topology]
 * @returns {import("./main.js").View}
 */
export function simulationView(run, traffic, topology) {
  const charts = [
    ...(run.sweep ? sweepCards(run.sweep) : []),
    ...(traffic?.time_us && traffic.fabric
      ? seriesCards(traffic.time_us, traffic.fabric, false)
      : []),
  ];
  const size = run.size_bytes > 0 ? ` of ${formatBytes(run.size_bytes)}` : "";
  return {
    title: `Simulation of ${run.workload}${size} on ${run.fabric}`,
    parts: [
      run.failure && card("The run did not finish", html("p", { class: "bad" }, run.failure)),
      runTiles(run),
      html("div", { class: "columns" }, ...charts),
      traffic && topology ? trafficMap(run, traffic, topology) : completionCard(run),
    ],
  };
}
