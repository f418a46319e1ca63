// Line charts.
import { seriesColour } from "./colours.js";
import { svg } from "./dom.js";
import { legend, stack } from "./widgets.js";

/**
 * @typedef {object} Chart
 * @property {number[]} x In rising order: sizes, times from a start, or times before now.
 * @property {Record<string, number[]>} lines By title.
 * @property {(value: number) => string} formatX
 * @property {(value: number) => string} formatY
 * @property {boolean} [isSweep] The few x are evenly spaced, as a sweep's sizes are in ratio.
 * @property {boolean} [isLogarithmic] Of y, whose values must then be above 0.
 * @property {boolean} [isBytes] Then y is divided at powers of two.
 */

const PLOT = { width: 420, height: 170, left: 64, right: 392, top: 8, bottom: 148 };
const X_LABELS = 5;

/**
 * Round values from 0 to at least `most`.
 * @param {number} most
 * @param {number} base
 */
function evenTicks(most, base) {
  const rough = (most || 4) / 4;
  const unit = base ** Math.floor(Math.log(rough) / Math.log(base));
  const step = unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
  return Array.from({ length: Math.ceil((most || 4) / step) + 1 }, (_, i) => i * step);
}

/** @param {number[]} values */
function decadeTicks(values) {
  const first = Math.floor(Math.log10(Math.min(...values)));
  const last = Math.max(Math.ceil(Math.log10(Math.max(...values))), first + 1);
  return Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
}

/**
 * @param {number} from
 * @param {number} to
 * @param {number} start
 * @param {number} end
 * @returns {(value: number) => number}
 */
function linearScale(from, to, start, end) {
  return (value) =>
    from === to ? (start + end) / 2 : start + ((value - from) / (to - from)) * (end - start);
}

/** @param {Chart} chart */
export function lineChart({ x, lines, formatX, formatY, isSweep, isLogarithmic, isBytes }) {
  const values = Object.values(lines).flat();
  const yTicks = isLogarithmic
    ? decadeTicks(values)
    : evenTicks(Math.max(...values, 0), isBytes ? 2 : 10);
  const bendX = isSweep ? Math.log : Number;
  const bendY = isLogarithmic ? Math.log : Number;
  const [first, last] = [isSweep ? x[0] : Math.min(x[0], 0), x[x.length - 1]];
  const across = linearScale(bendX(first), bendX(last), PLOT.left, PLOT.right);
  const up = linearScale(bendY(yTicks[0]), bendY(yTicks[yTicks.length - 1]), PLOT.bottom, PLOT.top);
  const xTicks = isSweep
    ? x.filter((_, i) => (x.length - 1 - i) % Math.ceil(x.length / X_LABELS) === 0)
    : evenTicks(Math.max(last, -first), 10)
        .map((value) => (first < 0 ? -value : value))
        .filter((value) => value >= first && value <= last);

  const picture = svg("svg", {
    class: "chart",
    viewBox: `0 0 ${PLOT.width} ${PLOT.height}`,
    role: "img",
  });
  for (const value of yTicks) {
    const y = up(bendY(value));
    picture.append(
      svg("line", { x1: PLOT.left, x2: PLOT.right, y1: y, y2: y }),
      svg("text", { x: PLOT.left - 6, y: y + 4, "text-anchor": "end" }, formatY(value)),
    );
  }
  for (const value of xTicks) {
    picture.append(
      svg(
        "text",
        { x: across(bendX(value)), y: PLOT.height - 5, "text-anchor": "middle" },
        formatX(value),
      ),
    );
  }
  Object.entries(lines).forEach(([title, line], index) => {
    const colour = seriesColour(index);
    const points = line.map((value, i) => [across(bendX(x[i])), up(bendY(value))]);
    picture.append(svg("polyline", { points: points.join(" "), stroke: colour }));
    points.forEach(([cx, cy], i) => {
      const tip = svg("title", {}, `${title} at ${formatX(x[i])}: ${formatY(line[i])}`);
      picture.append(svg("circle", { cx, cy, r: 3, fill: isSweep ? colour : "transparent" }, tip));
    });
  });
  return stack(
    picture,
    legend(Object.keys(lines).map((title, index) => [seriesColour(index), title])),
  );
}
