// The map with a panel beside it, which shows what was clicked or searched for. The address's
// fragment names that, so the browser's Back button works and a place can be sent to someone.
import { COLOURS, loadColour, stateColour } from "./colours.js";
import { html, refill } from "./dom.js";
import { deviceOf, linksOf, loadOf, peerOf } from "./fabric.js";
import { compareNames, formatAmount, formatCount, formatRate, formatShare } from "./format.js";
import { FabricMap } from "./map.js";
import { bar, card, legend, nameLink, remark, stack, table } from "./widgets.js";

/**
 * @typedef {import("./dom.js").Child} Child
 * @typedef {import("./fabric.js").Device} Device
 * @typedef {import("./fabric.js").Port} Port
 *
 * @typedef {object} Extras What a view adds to the panel.
 * @property {(explorer: Explorer) => Child[]} home For when nothing is chosen.
 * @property {(port: Port, explorer: Explorer) => Child[]} [port]
 * @property {(host: string, explorer: Explorer) => Child[]} [host]
 * @property {(devices: Device[], explorer: Explorer) => Child[]} [devices]
 * @property {import("./painter.js").Mark[]} [marks]
 * @property {string} [load] What the colours mean, if links have a load.
 */

/** @param {number} load */
export function loadBar(load) {
  return bar(load, loadColour(load), formatShare(load));
}

/** @param {import("./fabric.js").Link} link */
export function linkState(link) {
  const colour = stateColour(link.state);
  const words = [colour && link.state, colour !== COLOURS.down && formatRate(link.gbps * 1e9)];
  return html("span", colour ? { class: "bad" } : {}, words.filter(Boolean).join(", "));
}

/** @param {string | undefined} load */
function mapLegend(load) {
  if (!load) {
    return remark("A line is all the cables between two boxes, and a small square is one device.");
  }
  /** @type {[string, string][]} */
  const steps = [0.01, 0.25, 0.5, 1].map((share) => [loadColour(share), formatShare(share)]);
  const key = legend([
    [COLOURS.idle, "idle"],
    ...steps,
    [COLOURS.degraded, "degraded"],
    [COLOURS.down, "down"],
  ]);
  key.prepend(load);
  return key;
}

export class Explorer {
  /**
   * @param {import("./fabric.js").Fabric} fabric
   * @param {Extras} extras
   */
  constructor(fabric, extras) {
    this.fabric = fabric;
    this.extras = extras;
    /** @type {(() => void)[]} */
    this.refreshers = [];
    this.map = new FabricMap(fabric, extras.marks ?? [], (hit) => this.openHit(hit));
    this.panel = html("aside", { class: "stack" });
    const search = html("input", {
      type: "search",
      placeholder: "Find a host, switch or port",
      "aria-label": "Find",
    });
    search.onchange = () => this.go(search.value.trim());
    const tools = html(
      "div",
      { class: "row" },
      this.map.planes.length > 1 && this.map.tabs.element,
      search,
    );
    const sheet = html(
      "section",
      { class: "card stack" },
      tools,
      this.map.element,
      mapLegend(extras.load),
    );
    this.element = html("div", { class: "explorer" }, sheet, this.panel);
    onhashchange = () => this.openAddress();
    this.openAddress();
  }

  /** After the loads or the links' states have changed. */
  refresh() {
    this.map.paint();
    this.refreshers.forEach((refresher) => refresher());
  }

  /**
   * A part of the panel that is made anew at each refresh.
   * @param {() => Child[] | Promise<Child[]>} make
   */
  changing(make) {
    const element = stack();
    const refresher = async () => refill(element, ...(await make()));
    this.refreshers.push(refresher);
    refresher();
    return element;
  }

  /** @param {string} name Empty for the overview. */
  go(name) {
    history.pushState(null, "", `#${name ? new URLSearchParams({ at: name }) : ""}`);
    this.openAddress();
  }

  /**
   * @param {() => Child[]} make
   * @param {boolean} isHome
   */
  show(make, isHome = false) {
    const back =
      !isHome && html("p", {}, html("button", { click: () => this.go("") }, "← Overview"));
    this.refreshers = [];
    this.panel.replaceChildren(stack(back, ...make()));
    this.panel.scrollTop = 0;
  }

  openAddress() {
    const { portNamed, deviceNamed, hosts } = this.fabric;
    const typed = new URLSearchParams(location.hash.slice(1)).get("at") ?? "";
    const names = [...portNamed.keys(), ...hosts.keys(), ...deviceNamed.keys()];
    const name = names.find((known) => known.toLowerCase() === typed.toLowerCase()) ?? typed;
    const port = portNamed.get(name);
    const device = deviceOf(this.fabric, name);
    const devices = hosts.get(name) ?? (device ? [device] : []);
    this.map.choose(port ? [port.device] : devices, port ? [port.link] : linksOf(devices));
    if (port) {
      this.show(() => this.portPanel(port));
    } else if (devices.length > 0) {
      this.show(() => this.devicesPanel(device?.name ?? name, devices));
    } else if (name) {
      const matches = names.filter((known) => known.toLowerCase().includes(name.toLowerCase()));
      const rows = [...new Set(matches)].sort(compareNames).map((match) => [nameLink(match)]);
      this.show(() => [
        card(`${formatAmount(rows.length, "name")} with “${name}”`, table([""], rows)),
      ]);
    } else {
      this.show(() => this.extras.home(this), true);
    }
  }

  /** @param {import("./map.js").Hit | null} hit */
  openHit(hit) {
    if (!hit) {
      this.go("");
    } else if (hit.devices.length === 1) {
      this.go(hit.devices[0].name);
    } else if (hit.devices.length === 0 && hit.links.length === 1) {
      this.go(hit.links[0].ports[0].name);
    } else {
      const rows = hit.devices.map((device) => [
        nameLink(device.name),
        device.model,
        formatCount(device.ports.length),
      ]);
      const ports = hit.links.map((link) => link.ports[0]);
      history.pushState(null, "", "#");
      this.map.choose([], hit.links);
      this.show(() => [
        card(
          hit.title,
          rows.length > 0 ? table(["Name", "Model", "#Cables"], rows) : this.portTable(ports),
        ),
      ]);
    }
  }

  /** @param {Port[]} ports */
  portTable(ports) {
    const hasLoad = Boolean(this.extras.load);
    const titles = ["Port", "Peer", "#Link", ...(hasLoad ? ["#Load"] : [])];
    /** @param {Port} port */
    const isSound = (port) => Number(port.link.state === "active");
    const sorted = [...ports].sort(
      (a, b) => isSound(a) - isSound(b) || compareNames(a.name, b.name),
    );
    /** @param {Port} port */
    const row = (port) => [
      nameLink(port.name),
      nameLink(peerOf(port).name),
      linkState(port.link),
      ...(hasLoad ? [loadBar(loadOf(port.link))] : []),
    ];
    return this.changing(() => [
      ports.length > 0 ? table(titles, sorted.map(row)) : remark("No cable."),
    ]);
  }

  /**
   * @param {string} name
   * @param {Device[]} devices A host's adapters, or one device.
   */
  devicesPanel(name, devices) {
    const { host } = devices[0];
    const models = [...new Set(devices.map((device) => device.model))].join(", ");
    const ports = devices.flatMap((device) => device.ports);
    return [
      ...(this.extras.devices?.(devices, this) ?? []),
      card(
        name,
        remark(models, ...(host && host !== name ? [" in ", nameLink(host)] : [])),
        this.portTable(ports),
      ),
      ...((host === name && this.extras.host?.(host, this)) || []),
    ];
  }

  /** @param {Port} port */
  portPanel(port) {
    const { device, link } = port;
    const rail = device.rail === undefined ? "" : `, rail ${device.rail}`;
    const facts = () => [
      ["On", html("span", {}, nameLink(device.host ?? device.name), ` (${device.model}${rail})`)],
      ["Peer", nameLink(peerOf(port).name)],
      ["Link", html("span", {}, linkState(link), `, ${formatCount(link.metres)} m`)],
    ];
    return [
      card(
        port.name,
        this.changing(() => [table(["", ""], facts())]),
      ),
      ...(this.extras.port?.(port, this) ?? []),
    ];
  }
}
