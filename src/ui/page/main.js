// Shows the data in this page, or in a file that the user opens.
import { messageOf } from "./api.js";
import { checkView } from "./check.js";
import { compareView, planView } from "./designs.js";
import { html, showAlert } from "./dom.js";
import { liveView } from "./live.js";
import { simulationView } from "./simulation.js";

/**
 * @typedef {{title: string, parts: import("./dom.js").Child[]}} View
 *
 * @typedef {object} PageData As page.c writes it.
 * @property {number} version
 * @property {string} kind
 * @property {any} result
 * @property {import("./simulation.js").Traffic | null} traffic
 * @property {import("./fabric.js").Topology[]} topologies
 */

const DATA_VERSION = 1;
const FILE_BYTES_MAX = 256 << 20;
const NOT_A_RESULT = "it is not the --json or --html of sim, plan, check or compare";

/** @type {Record<string, (data: PageData) => View>} */
const VIEWS = {
  live: (data) => liveView(data.result, data.topologies[0]),
  sim: (data) => simulationView(data.result, data.traffic, data.topologies[0]),
  plan: (data) => planView(data.result, data.topologies[0]),
  check: (data) => checkView(data.result, data.topologies[0]),
  compare: (data) => compareView(data.result, data.topologies),
};

/** @param {PageData} data */
function showData(data) {
  const { title, parts } = VIEWS[data.kind](data);
  document.title = `${title} – Verbena`;
  document.querySelector("h1")?.replaceChildren(title);
  document.querySelector("main")?.replaceWith(html("main", {}, ...parts));
  showAlert("");
}

/**
 * @param {string} text Of a page like this one, or of a command's JSON.
 * @returns {PageData}
 */
function parseResult(text) {
  const embedded = text.match(/id="data">(\{[^<]*)</)?.[1];
  let data;
  try {
    const json = JSON.parse(embedded ?? text);
    const kind = json.kind ?? ("data_packets" in json ? "sim" : "");
    data = embedded
      ? json
      : { version: json.version, kind, result: json, traffic: null, topologies: [] };
  } catch {
    throw new Error(NOT_A_RESULT);
  }
  if (!Object.hasOwn(VIEWS, data.kind) || data.kind === "live") {
    throw new Error(NOT_A_RESULT);
  }
  if (data.version !== DATA_VERSION) {
    throw new Error(`it has version ${data.version}, and this page reads version ${DATA_VERSION}`);
  }
  return data;
}

/** @param {File} file */
async function openFile(file) {
  try {
    if (file.size > FILE_BYTES_MAX) {
      throw new Error("it is larger than 256 MiB");
    }
    const data = parseResult(await file.text());
    history.replaceState(null, "", "#");
    showData(data);
  } catch (error) {
    showAlert(`Cannot open ${file.name}: ${messageOf(error)}`);
  }
}

const picker = /** @type {HTMLInputElement} */ (document.querySelector("input[type=file]"));
picker.onchange = async () => {
  await Promise.all([...(picker.files ?? [])].map(openFile));
  picker.value = "";
};
showData(JSON.parse(document.getElementById("data")?.textContent ?? ""));
