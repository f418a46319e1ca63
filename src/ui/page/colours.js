// Load runs from green through blue to purple, which leaves red and amber to mean faults.

export const COLOURS = {
  ink: "#1c2433",
  faint: "#5d6879",
  band: "#f4f5f9",
  idle: "#b4bdcc",
  cell: "#c9d0dc",
  down: "#d81e2c",
  degraded: "#e08a00",
  halo: "#ffd84d",
};

const SERIES_COLOURS = ["#5b3fc4", "#0f9488", "#e07000", "#c2187a"];
const FINDING_COLOURS = ["#d81e2c", "#d96a00", "#7b35c9", "#0b7f8c", "#c2187a", "#2459d6"];

/** @param {number} index */
export function seriesColour(index) {
  return SERIES_COLOURS[index % SERIES_COLOURS.length];
}

/** @param {number} index */
export function findingColour(index) {
  return FINDING_COLOURS[index % FINDING_COLOURS.length];
}

/**
 * Low loads get more of the scale, since a program on a CPU fills little of a 400 Gb/s link.
 * @param {number} load A share of the link's rate.
 */
export function loadColour(load) {
  const heat = Math.min(load, 1) ** 0.6;
  return `hsl(${Math.round(150 + 160 * heat)} 72% 44%)`;
}

/** @param {string} state A link's. */
export function stateColour(state) {
  if (state === "active") {
    return null;
  }
  return state === "down" || state === "disabled" ? COLOURS.down : COLOURS.degraded;
}
