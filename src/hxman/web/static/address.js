// The address is the page's whole state, so every search has a URL and Back works.

export const FILTERS = ["folder", "since", "until", "label", "field", "where"];
export const ADVANCED = ["add", "subtract", ...FILTERS, "group_by", "min_score", "mode"];
export const NO_PICTURE = { like: "", from: "", upload: "" };

export const current = () => Object.fromEntries(new URLSearchParams(location.search));

export function addressOf(state) {
  const query = new URLSearchParams(Object.entries(state).filter(([, value]) => value));
  return query.size ? `?${query}` : "./";
}

export function go(state, { replace = false } = {}) {
  const isSame = addressOf(state) === addressOf(current());
  if (replace || isSame) history.replaceState(history.state, "", addressOf(state));
  else history.pushState({ cameFromHere: true }, "", addressOf(state));
  dispatchEvent(new CustomEvent("moved", { detail: { again: isSame && !replace } }));
}

/** Properties for a link that the page follows itself, unless a new tab is asked for. */
export const linkTo = (state) => ({
  href: addressOf(state),
  onclick(event) {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(state);
  },
});

/** `2:snow`, as in the command. */
function weighted(typed, sign) {
  const [, weight = 1, text = typed] = typed.match(/^(\d*\.?\d+):(\D.*)$/) ?? [];
  return { text, weight: sign * weight };
}

export function partsOf({ q, like, from, upload, add, subtract }) {
  return [
    like && { item: Number(like), collection: from },
    upload && { upload },
    q && { text: q },
    add && weighted(add, 1),
    subtract && weighted(subtract, -1),
  ].filter(Boolean);
}
