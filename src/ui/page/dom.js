// Building elements. Strings only ever become text, never markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Record<string, string | number | EventListener>} attributes Functions are listeners.
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name, value);
    } else {
      element.setAttribute(name, String(value));
    }
  }
  for (const child of children) {
    if (child) {
      element.append(child);
    }
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | EventListener>} attributes
 * @param {...Child} children
 */
export function html(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...Child} children
 */
export function svg(tag, attributes, ...children) {
  return furnish(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * Replaces what an element holds, unless that would lose a click or the keyboard's place.
 * @param {Element} element
 * @param {...Child} children
 */
export function refill(element, ...children) {
  if (!element.querySelector("a:active, button:active, a:focus-visible")) {
    element.replaceChildren();
    furnish(element, {}, children);
  }
}

/** @param {string} message An empty one hides the bar. */
export function showAlert(message) {
  document.getElementById("alert")?.replaceChildren(message);
}
