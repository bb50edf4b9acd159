// The address is the page's whole state, so every view has a URL and Back works.
// The history's entry adds only which item was at the top of the screen.

export const FILTERS = ["folder", "place", "keyword", "since", "until", "label", "favourite", "hidden", "where"];
/** The options that are typed into the form. */
export const TYPED = ["add", "subtract", "where", "group_by", "min_score", "mode"];
/** All that has a chip, apart from what is picked. */
export const OPTIONS = [...new Set([...FILTERS, ...TYPED])];
export const NO_PICTURE = { like: "", from: "", second: "", upload: "" };
export const CLOSED = { open: "", in: "", at: "", start: "" };
const LISTS = ["place", "keyword", "label", "where"];

/** Each member is a string, but for two lists: `literal` has the words of `q` that are not parsed,
 * and `pick` has the tests of fields that were picked. */
export function current() {
  const query = new URLSearchParams(location.search);
  return { ...Object.fromEntries(query), literal: [...new Set(query.getAll("literal"))], pick: query.getAll("pick") };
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

/** Scroll to another part of the view, in such a way that Back returns. */
export function jump(scroll) {
  dispatchEvent(new Event("leaving"));
  history.pushState({}, "");
  scroll();
  dispatchEvent(new Event("leaving"));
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
export function filtersOf(state) {
  const filters = Object.fromEntries(
    FILTERS.filter((name) => state[name]).map((name) => [name, LISTS.includes(name) ? [state[name]] : state[name]]));
  // Values of one field are alternatives.
  const picks = Map.groupBy(state.pick, (test) => test.split(/=["']/)[0]);
  const tests = [...picks.values()].map((alternatives) => alternatives.join(" OR "));
  return tests.length ? { ...filters, where: [...filters.where ?? [], ...tests] } : filters;
}

export function queryPicture({ upload, like, from = "", second = 0 }) {
  if (upload) return `api/uploads/${encodeURIComponent(upload)}`;
  return like && `api/items/${Number(like)}/thumbnail?${new URLSearchParams({ collection: from, at: second })}`;
}
