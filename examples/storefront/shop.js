// @ts-check
// A storefront that needs only hxman's HTTP API and a visitor's token.
// The page's address holds its whole state, so Back, a reload and a shared link all work.

/** @typedef {{key: string, title: string, thumbnail: ?string, fields: {price?: string}}} Product */
/** @typedef {{results: Product[], total: number, facets: Record<string, Record<string, number>>}} Page */

const PAGE_SIZE = 12;
const FACETS = ["label", "colour", "price"];
const RANGE = /^(?:(.+)<=)?price(<|>=)(.+)$/;

/** @type {{server: string, token: string}} */
const config = await (await fetch("config.json")).json();
const box = /** @type {HTMLInputElement} */ (find("[name=q]"));
const sort = /** @type {HTMLSelectElement} */ (find("#sort"));

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * Strings become text, never markup.
 * @param {string} tag
 * @param {object} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/**
 * @param {string} route
 * @param {object} [body]
 */
async function ask(route, body) {
  const response = await fetch(new URL(route, config.server), {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${config.token}`, "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/**
 * Values of one facet are alternatives. A range's name is a filter already.
 * @param {URLSearchParams} state
 * @param {string[]} facets
 */
function filters(state, facets) {
  const chosen = facets.filter((facet) => state.has(facet));
  return chosen.map((facet) =>
    state.getAll(facet).map((value) => facet === "price" ? `(${value})` : `${facet}="${value}"`).join(" OR ")
  );
}

async function show() {
  const address = location.search;
  const state = new URLSearchParams(address);
  const offset = Number(state.get("offset"));
  const query = { q: state.get("q"), similar: state.get("similar"), fitting: !state.has("similar") };
  box.value = query.q ?? "";
  sort.value = state.get("sort") ?? "";

  const results = { ...query, where: filters(state, FACETS), sort: sort.value, offset, k: PAGE_SIZE };
  // A facet is counted without its own filter, so that its other values stay on offer.
  const counts = FACETS.map((facet) => {
    const others = FACETS.filter((other) => other !== facet);
    const facets = facet === "price" ? "price:25,50,100" : facet;
    return { ...query, where: filters(state, others), facets, facet_size: 12, k: 1 };
  });
  try {
    /** @type {Page[]} */
    const [page, ...counted] = await ask("api/searches", { queries: query.similar ? [results] : [results, ...counts] });
    if (address !== location.search) return; // The visitor has moved on.
    showPage(page, state);
    find("#facets").replaceChildren(...counted.map(({ facets }, at) => facetBox(FACETS[at], facets[FACETS[at]], state)));
  } catch (error) {
    find("#status").textContent = String(error);
  }
}

/**
 * @param {Page} page
 * @param {URLSearchParams} state
 */
function showPage({ results, total }, state) {
  const offset = Number(state.get("offset"));
  const isSimilar = state.has("similar");
  const shown = results.length ? `${offset + 1}–${offset + results.length} of ${total} products` : "Nothing found";
  find("#status").textContent = isSimilar ? "Similar products" : shown;
  find("#products").replaceChildren(...results.map(tile));
  sort.disabled = isSimilar;
  find("#previous").toggleAttribute("disabled", offset === 0);
  find("#next").toggleAttribute("disabled", isSimilar || offset + PAGE_SIZE >= total);
}

/** @param {Product} product */
function tile({ key, title, thumbnail, fields }) {
  const picture = thumbnail ? element("img", { src: new URL(thumbnail, config.server).href, alt: "" }) : "";
  const similar = element("a", { href: `?${new URLSearchParams({ similar: key })}` }, "Similar products");
  const price = element("p", { className: "price" }, String(fields.price ?? ""));
  return element("li", {}, picture, element("h2", {}, title ?? key), price, similar);
}

/**
 * @param {string} facet
 * @param {Record<string, number>} counts
 * @param {URLSearchParams} state
 */
function facetBox(facet, counts, state) {
  const values = new Set([...Object.keys(counts), ...state.getAll(facet)]);
  const choices = [...values].map((value) => {
    const checked = state.has(facet, value);
    const onchange = () => go((next) => checked ? next.delete(facet, value) : next.append(facet, value));
    const name = facet === "price" ? rangeName(value) : value;
    return element("label", {}, element("input", { type: "checkbox", checked, onchange }), ` ${name} (${counts[value] ?? 0})`);
  });
  return element("fieldset", {}, element("legend", {}, facet), ...choices);
}

/** @param {string} filter */
function rangeName(filter) {
  const [, low, operator, bound] = RANGE.exec(filter) ?? [];
  if (low) return `${low} to ${bound}`;
  return operator === "<" ? `Under ${bound}` : `${bound} and more`;
}

/**
 * Any change leads to the first page, unless it sets the offset itself.
 * @param {(state: URLSearchParams) => void} change
 */
function go(change) {
  const state = new URLSearchParams(location.search);
  state.delete("offset");
  change(state);
  history.pushState(null, "", `?${state}`);
  show();
}

/** @param {number} pages */
function turn(pages) {
  const offset = Number(new URLSearchParams(location.search).get("offset")) + pages * PAGE_SIZE;
  go((state) => state.set("offset", String(offset)));
}

async function suggest() {
  const typed = box.value;
  /** @type {{value: string}[]} */
  const suggestions = await ask(`api/suggestions?${new URLSearchParams({ q: typed })}`).catch(() => []);
  if (typed !== box.value) return;
  find("#suggestions").replaceChildren(...suggestions.map(({ value }) => element("option", { value })));
}

find("form").onsubmit = (event) => {
  event.preventDefault();
  go((state) => {
    for (const name of [...FACETS, "similar"]) state.delete(name);
    state.set("q", box.value);
  });
};
box.oninput = suggest;
sort.onchange = () => go((state) => state.set("sort", sort.value));
find("#previous").onclick = () => turn(-1);
find("#next").onclick = () => turn(1);
addEventListener("popstate", show);
show();
