// The view of a running fabric.
import { ask, keepToken, messageOf } from "./api.js";
import { refill, showAlert } from "./dom.js";
import { Explorer, linkState, loadBar } from "./explorer.js";
import { peerOf, readFabric } from "./fabric.js";
import { formatCount, formatRate } from "./format.js";
import { Tracer, liveHostPanel, livePortPanel } from "./live_panels.js";
import { COUNTED, Rates } from "./rates.js";
import { card, nameLink, remark, stack, table, tiles } from "./widgets.js";

/**
 * @typedef {import("./fabric.js").Fabric} Fabric
 * @typedef {import("./rates.js").Frame} Frame
 * @typedef {{id: string, name: string, fabric: string, link_layer: string, time_scale: number}} Summary
 */

const POLL_MS = 1000;
const BUSIEST_SHOWN = 10;

/**
 * @param {Fabric} fabric
 * @param {Frame} frame
 * @param {Rates} rates
 * @param {number} timeScale
 */
function applyFrame(fabric, frame, rates, timeScale) {
  rates.add(frame);
  for (const link of fabric.links) {
    Object.assign(link, { state: "active", gbps: link.designGbps });
  }
  for (const { link, state, gbps } of frame.faults) {
    Object.assign(fabric.links[link], { state, gbps });
  }
  for (const port of fabric.portNamed.values()) {
    const capacity = (port.link.gbps * 1e9) / timeScale;
    port.load = capacity > 0 ? (8 * rates.latest(port, COUNTED.sentBytes)) / capacity : 0;
  }
}

/**
 * @param {Fabric} fabric
 * @param {Frame} frame
 * @param {Rates} rates
 */
function liveTiles(fabric, frame, rates) {
  const adapters = [...fabric.hosts.values()].flat();
  const sent = adapters
    .flatMap((adapter) => adapter.ports)
    .reduce((sum, port) => sum + rates.latest(port, COUNTED.sentBytes), 0);
  return tiles([
    ["Hosts", formatCount(fabric.hosts.size)],
    ["Adapters", formatCount(adapters.length)],
    ["Switches", formatCount(fabric.devices.filter((device) => device.kind === "switch").length)],
    ["Faulty links", formatCount(frame.faults.length), frame.faults.length > 0],
    ["Processes", formatCount(frame.processes)],
    ["Queue pairs", formatCount(frame.queue_pairs)],
    ["Regions", formatCount(frame.memory_keys)],
    ["Sent by hosts", formatRate(8 * sent)],
  ]);
}

/**
 * @param {Fabric} fabric
 * @param {Rates} rates
 */
function liveOverview(fabric, rates) {
  const busy = [...fabric.portNamed.values()]
    .filter((port) => port.load > 0)
    .sort((a, b) => b.load - a.load);
  const busyRows = busy
    .slice(0, BUSIEST_SHOWN)
    .map((port) => [
      nameLink(port.name),
      nameLink(peerOf(port).name),
      formatRate(8 * rates.latest(port, COUNTED.sentBytes)),
      loadBar(port.load),
    ]);
  const faulty = fabric.links.filter((link) => link.state !== "active");
  const faultRows = faulty
    .slice(0, 100)
    .map((link) => [...link.ports.map((port) => nameLink(port.name)), linkState(link)]);
  return [
    card(
      "Busiest links",
      busy.length > 0 ? table(["From", "To", "#Rate", "#Load"], busyRows) : remark("No traffic."),
    ),
    faulty.length > 0 &&
      card("Faulty links", table(["Port", "Peer", "#State"], faultRows, faulty.length)),
  ];
}

/**
 * @param {Summary} summary
 * @param {import("./fabric.js").Topology} topology
 * @returns {import("./main.js").View}
 */
export function liveView(summary, topology) {
  keepToken();
  addEventListener("hashchange", keepToken);
  const fabric = readFabric(topology);
  const rates = new Rates();
  const tracer = new Tracer();
  const figures = stack();
  const explorer = new Explorer(fabric, {
    load: "Load:",
    home: (self) => [tracer.panel(self), self.changing(() => liveOverview(fabric, rates))],
    port: (port, self) => livePortPanel(port, self, rates),
    host: liveHostPanel,
  });

  let isCutOff = false;
  async function poll() {
    try {
      /** @type {Frame} */
      const frame = await ask("frame");
      if (!figures.isConnected) {
        return;
      }
      if (frame.id !== summary.id) {
        location.reload();
        return;
      }
      applyFrame(fabric, frame, rates, summary.time_scale);
      refill(figures, liveTiles(fabric, frame, rates));
      explorer.refresh();
      if (isCutOff) {
        showAlert("");
      }
      isCutOff = false;
    } catch (error) {
      if (!figures.isConnected) {
        return;
      }
      isCutOff = true;
      showAlert(`No longer live: ${messageOf(error)}`);
    }
    setTimeout(poll, POLL_MS);
  }
  poll();
  return {
    title: `${summary.name}: ${summary.fabric}, ${summary.link_layer}`,
    parts: [figures, explorer.element],
  };
}
