// Numbers and names as people read them.

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 2 });
const ROUNDED = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

/** Puts leaf2 before leaf10. */
export const compareNames = new Intl.Collator("en", { numeric: true }).compare;

/** @param {number | null | undefined} value */
export function formatCount(value) {
  return typeof value === "number" ? WHOLE.format(value) : "–";
}

/**
 * @param {number} value
 * @param {number} step From one unit to the next.
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let unit = 0;
  for (; value >= step && unit < units.length - 1; unit++) {
    value /= step;
  }
  return `${(value < 1000 ? ROUNDED : WHOLE).format(value < 1000 ? value : Math.round(value))} ${units[unit]}`;
}

/** @param {number} bytes */
export function formatBytes(bytes) {
  return scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
}

/** @param {number} bps */
export function formatRate(bps) {
  return scaled(bps, 1000, ["b/s", "kb/s", "Mb/s", "Gb/s", "Tb/s", "Pb/s"]);
}

/** @param {number} count */
export function formatPerSecond(count) {
  return scaled(count, 1000, ["/s", "k/s", "M/s", "G/s"]);
}

/** @param {number} gigabytes In a second. */
export function formatBandwidth(gigabytes) {
  return scaled(gigabytes, 1, ["GB/s"]);
}

/** @param {number} us */
export function formatTime(us) {
  return scaled(us, 1000, ["µs", "ms", "s"]);
}

/** @param {number} share */
export function formatShare(share) {
  return share > 0 && share < 0.0005 ? "<0.1%" : `${Number((100 * share).toFixed(1))}%`;
}

/**
 * @param {number} count
 * @param {string} one
 * @param {string} many
 */
export function formatAmount(count, one, many = `${one}s`) {
  return `${formatCount(count)} ${count === 1 ? one : many}`;
}
