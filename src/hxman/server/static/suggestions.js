// Folders, places and keywords that hold what is being typed.
import { current } from "./address.js";
import { get } from "./api.js";
import { distinctName, fill, h } from "./dom.js";
import { number, t } from "./strings.js";

const PAUSE_MS = 120;
const OF_EACH = 4;

/** `take` gets the name of the chosen one's filter, and its value. */
export function suggestFor(input, names, take) {
  const list = h("ul.suggestions", { role: "listbox", id: `suggested-${input.name}`, hidden: true });
  let version = 0; // An answer that was asked for an earlier version of the list is dropped.
  let active = -1;

  function show(options) {
    version++;
    list.hidden = !options.length;
    fill(list, options);
    activate(-1);
  }

  function activate(place) {
    active = place;
    for (const [n, option] of [...list.children].entries()) option.ariaSelected = String(n === place);
    input.setAttribute("aria-activedescendant", list.children[place]?.id ?? "");
  }

  function choose(name, value) {
    show([]);
    take(name, value);
  }

  const option = (name, { value, count }, place, all) =>
    h("li", { role: "option", id: `${list.id}-${name}-${place}`, title: value, onclick: () => choose(name, value) },
      h("small", {}, t(name)), h("span", { dir: "auto" }, name === "folder" ? distinctName(value, all.map((one) => one.value)) : value), h("small", {}, number(count)));

  input.after(list);
  input.setAttribute("aria-controls", list.id);
  input.ariaAutoComplete = "list";
  input.addEventListener("input", async () => {
    const askedFor = ++version;
    const q = input.value.trim();
    activate(-1);
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (askedFor !== version) return;
    const asked = { collection: current().collection, q, k: OF_EACH };
    const found = q && await get("facets", asked).catch(() => null);
    if (askedFor === version) show(found ? names.flatMap((name) => found[`${name}s`].map((one, n, all) => option(name, one, n, all))) : []);
  });
  input.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (list.hidden || event.isComposing || event.keyCode === 229) return;
    if (step) activate((active + 1 + step + list.children.length + 1) % (list.children.length + 1) - 1);
    else if (event.key === "Escape") show([]);
    else if (event.key === "Enter" && active >= 0) list.children[active].click();
    else return;
    event.preventDefault();
  });
  list.onmousedown = (event) => event.preventDefault(); // The box keeps the focus.
  input.addEventListener("blur", () => show([]));
  input.form.addEventListener("submit", () => show([]));
}
