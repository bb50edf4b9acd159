// The address is the page's whole state, so every view has a URL and Back works.
// The history's entry adds only how far the view was scrolled.

export const FILTERS = ["folder", "place", "keyword", "since", "until", "label", "where"];
export const ADVANCED = ["add", "subtract", ...FILTERS, "group_by", "min_score", "mode"];
export const NO_PICTURE = { like: "", from: "", second: "", upload: "" };
export const CLOSED = { open: "", in: "", at: "" };
const LISTS = ["place", "keyword", "label", "where"];

/** Each member is a string, but for `literal`, which lists the words of `q` that are not parsed. */
export function current() {
  const query = new URLSearchParams(location.search);
  return { ...Object.fromEntries(query), literal: [...new Set(query.getAll("literal"))] };
}

export function addressOf(state) {
  const pairs = Object.entries(state).flatMap(([name, values]) => [values].flat().map((value) => [name, value]));
  const query = new URLSearchParams(pairs.filter(([, value]) => value).sort());
  return query.size ? `?${query}` : "./";
}

/** The same while only the full view opens, moves or closes. */
export const viewOf = (state) => addressOf({ ...state, ...CLOSED });

export function go(state, { replace = false } = {}) {
  dispatchEvent(new Event("leaving"));
  const isSame = addressOf(state) === addressOf(current());
  const place = !isSame && viewOf(state) === viewOf(current()) ? history.state?.place : null;
  if (replace || isSame) history.replaceState({ ...history.state, place }, "", addressOf(state));
  else history.pushState({ cameFromHere: true, place }, "", addressOf(state));
  dispatchEvent(new CustomEvent("moved", { detail: { again: isSame && !replace } }));
}

export const rememberPlace = (place) => history.replaceState({ ...history.state, place }, "");

/** Properties for a link that the page follows itself, unless a new tab is asked for. */
export const linkTo = (state, follow = go) => ({
  href: addressOf(state),
  onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    follow(state);
  },
});

/** `2:snow`, as in the command. */
function weighted(typed, sign) {
  const [, weight = 1, text = typed] = typed.match(/^(\d*\.?\d+):(\D.*)$/) ?? [];
  return { text, weight: sign * weight };
}

export function partsOf({ q, like, from, second, upload, add, subtract }) {
  return [
    like && { item: Number(like), collection: from, second },
    upload && { upload },
    q && { text: q },
    add && weighted(add, 1),
    subtract && weighted(subtract, -1),
  ].filter(Boolean);
}

/** As the API takes them. */
export const filtersOf = (state) => Object.fromEntries(
  FILTERS.filter((name) => state[name]).map((name) => [name, LISTS.includes(name) ? [state[name]] : state[name]]));

export function queryPicture({ upload, like, from = "", second = 0 }) {
  if (upload) return `api/uploads/${encodeURIComponent(upload)}`;
  return like && `api/items/${Number(like)}/thumbnail?${new URLSearchParams({ collection: from, at: second })}`;
}
