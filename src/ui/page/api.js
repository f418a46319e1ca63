// Requests to `verbena ui`.

/** Moves the token out of the address, so that a copied address does not carry it. */
export function keepToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", "#");
  }
}

/**
 * @param {string} path
 * @param {Record<string, string>} parameters
 * @param {RequestInit} options
 * @returns {Promise<any>} It fails with a message for the user.
 */
export async function ask(path, parameters = {}, options = {}) {
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`, options).catch(
    () => {
      throw new Error("`verbena ui` does not answer");
    },
  );
  const answer = await response.json();
  if (!response.ok) {
    throw new Error(answer.error);
  }
  return answer;
}

/**
 * @param {string} path
 * @param {Record<string, string>} parameters
 */
export function change(path, parameters) {
  const headers = { Authorization: `Bearer ${sessionStorage.getItem("token")}` };
  return ask(path, parameters, { method: "POST", headers });
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}
