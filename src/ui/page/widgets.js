// The parts that all views are made of.
import { html } from "./dom.js";
import { formatCount } from "./format.js";

/** @typedef {import("./dom.js").Child} Child */

const TABLE_ROWS_MAX = 300;

/** @param {...Child} children */
export function stack(...children) {
  return html("div", { class: "stack" }, ...children);
}

/**
 * @param {string} title
 * @param {...Child} children
 */
export function card(title, ...children) {
  return html("section", { class: "card stack" }, html("h2", {}, title), ...children);
}

/** @param {...Child} children */
export function remark(...children) {
  return html("p", { class: "faint" }, ...children);
}

/** @param {[title: string, value: string | null | undefined, isBad?: boolean][]} figures */
export function tiles(figures) {
  const known = figures.filter(([, value]) => value);
  const cards = known.map(([title, value, isBad]) =>
    html(
      "div",
      { class: "card" },
      html("dt", {}, title),
      html("dd", isBad ? { class: "bad" } : {}, value),
    ),
  );
  return html("dl", { class: "tiles" }, ...cards);
}

/**
 * @param {string[]} titles One that begins with "#" is of a column of numbers.
 * @param {Child[][]} rows
 * @param {number} total How many there are, where `rows` has only the first.
 */
export function table(titles, rows, total = rows.length) {
  /** @type {(tag: "th" | "td", cells: Child[]) => HTMLElement} */
  const line = (tag, cells) =>
    html(
      "tr",
      {},
      ...cells.map((cell, i) => html(tag, { class: titles[i][0] === "#" ? "number" : "" }, cell)),
    );
  const heading = line(
    "th",
    titles.map((title) => title.replace(/^#/, "")),
  );
  const shown = rows.slice(0, TABLE_ROWS_MAX).map((row) => line("td", row));
  return html(
    "div",
    { class: "scroll" },
    html("table", {}, heading.textContent !== "" && heading, ...shown),
    total > shown.length && remark(`and ${formatCount(total - shown.length)} more`),
  );
}

/**
 * A host, switch or port, which a click opens.
 * @param {string} name
 * @param {string} text
 */
export function nameLink(name, text = name) {
  return html("a", { href: `#${new URLSearchParams({ at: name })}` }, text);
}

/**
 * @param {number} share From 0 to 1.
 * @param {string} colour
 * @param {string} text
 */
export function bar(share, colour, text) {
  const style = `width: ${Math.min(share, 1) * 50}px; background: ${colour}`;
  return html("span", {}, html("span", { class: "bar", style }), text);
}

/** @param {[background: string, meaning: string][]} entries */
export function legend(entries) {
  const items = entries.map(([background, meaning]) =>
    html(
      "span",
      {},
      html("span", { class: "swatch", style: `background: ${background}` }),
      meaning,
    ),
  );
  return html("div", { class: "row legend" }, ...items);
}

/**
 * Buttons of which one is pressed, at first the first.
 * @param {string[]} titles
 * @param {(index: number) => void} onChoice
 */
export function tabs(titles, onChoice) {
  /** @param {number} chosen */
  const press = (chosen) =>
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", String(i === chosen)));
  /** @param {number} index */
  const choose = (index) => {
    press(index);
    onChoice(index);
  };
  const buttons = titles.map((title, i) => html("button", { click: () => choose(i) }, title));
  press(0);
  return { element: html("div", { class: "row" }, ...buttons), choose };
}
