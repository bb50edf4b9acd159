// @ts-check
// The filters that fit a collection: its dates, its tree of folders, and its fields.
import { filtersOf } from "./address.js";
import { get } from "./api.js";
import { distinctName, fileName, fill, h } from "./dom.js";
import { submit } from "./form.js";
import { problem } from "./sheet.js";
import { number, t } from "./strings.js";

/** @typedef {{pick: string[], folder?: string, since?: string, until?: string}} State */
/** @typedef {{value: string, count: number}} Count */
/** @typedef {{path: string, items: number, has_subfolders: boolean}} Folder */
/** @typedef {{name: string, values: Count[], lowest: ?number, highest: ?number}} Field */

const FEW = 8;
/** The folders that the user has opened. */
const opened = new Set();

/**
 * A button that turns one filter on or off.
 * @param {string} label
 * @param {?number} count
 * @param {{key: string, isOn: boolean, changes: object, title?: string}} choice
 */
export const toggle = (label, count, { key, isOn, changes, title = label }) =>
  h("button", { type: "button", title, focusKey: key, ariaPressed: String(isOn), onclick: () => submit(changes) },
    h("span", { dir: "auto" }, label), count !== null && h("small", {}, number(count)));

/**
 * A list that shows its first few rows, and the rest on request.
 * @param {string} title
 * @param {HTMLElement[]} buttons
 */
export function group(title, buttons) {
  const rows = buttons.map((button) => h("li", {}, button));
  const isLongOne = rows.length > FEW && !buttons.slice(FEW).some((button) => button.ariaPressed === "true");
  function showAll() {
    fill(list, rows);
    buttons[FEW].focus();
  }
  const more = h("li", {}, h("button.more", { type: "button", onclick: showAll }, t("showAll")));
  const list = h("ul", {}, isLongOne ? [rows.slice(0, FEW), more] : rows);
  return rows.length && h("section", {}, h("h2", { dir: "auto" }, title), list);
}

/**
 * @param {object} asked The collection, and the kind of item.
 * @param {State} state
 */
export async function dateRange(asked, state) {
  /** @type {Count[]} */
  const months = (await get("months", asked)).filter((/** @type {Count} */ { value }) => value !== "undated");
  if (!months.length) return null;
  const [min, max] = [firstDay(months.at(-1)?.value), lastDay(months[0].value)];
  /** @type {(name: string, value: string) => HTMLElement} */
  function picker(name, value) {
    const input = h("input", { type: "date", min, max, value, focusKey: name });
    // While a year is being typed, it passes through 0002, 0020 and 0201.
    input.onchange = () => (!input.value || input.value > "1000") && submit({ [name]: input.value });
    return h("label", {}, t(name), input);
  }
  return h("section.pair", {}, picker("since", firstDay(state.since)), picker("until", lastDay(state.until)));
}

const firstDay = (period = "") => period && period + "0000-01-01".slice(period.length);

function lastDay(period = "") {
  const [year, month = 12, day] = period.split("-").map(Number);
  return !year || day ? period : new Date(Date.UTC(year, month, 0)).toISOString().slice(0, 10);
}

/**
 * Its counts ignore the chosen folder, so that the other folders stay on offer.
 * @param {object} asked
 * @param {State} state
 */
export async function folderTree(asked, state) {
  const filters = { ...asked, ...filtersOf({ ...state, folder: "" }) };

  /** @type {(parent?: string) => Promise<HTMLElement[]>} */
  async function level(parent) {
    /** @type {Folder[]} */
    const folders = await get("folders", { ...filters, parent });
    return await Promise.all(folders.map((folder) => branch(folder, folders, !parent)));
  }

  /** @type {(folder: Folder, siblings: Folder[], isTopmost: boolean) => Promise<HTMLElement>} */
  async function branch({ path, items, has_subfolders }, siblings, isTopmost) {
    const below = h("ul");
    const isOn = state.folder === path;
    const opener = h("button.opener", { type: "button", ariaLabel: t("subfoldersOf", fileName(path)), focusKey: `open ${path}` });
    /** @param {boolean} isOpen */
    async function setOpen(isOpen) {
      opener.ariaExpanded = String(isOpen);
      if (isOpen) opened.add(path);
      else opened.delete(path);
      fill(below, isOpen && await level(path).catch(problem));
    }
    opener.onclick = () => setOpen(opener.ariaExpanded !== "true");
    const leadsToTheChosen = Boolean(state.folder?.startsWith(`${path}/`));
    if (has_subfolders) await setOpen(opened.has(path) || leadsToTheChosen || (isTopmost && siblings.length === 1));
    const name = distinctName(path, siblings.map((sibling) => sibling.path));
    const choice = { key: `folder ${path}`, isOn, changes: { folder: isOn ? "" : path }, title: path };
    return h("li", {}, h("div", {}, has_subfolders ? opener : h("i.opener"), toggle(name, items, choice)), below);
  }

  const topmost = await level();
  return topmost.length && h("section.tree", {}, h("h2", {}, t("folders")), h("ul", {}, topmost));
}

/**
 * Their values ignore what has been picked, since picks of one field are alternatives.
 * @param {object} asked
 * @param {State} state
 */
export async function fieldChoices(asked, state) {
  /** @type {Field[]} */
  const fields = await get("fields", { ...asked, ...filtersOf({ ...state, pick: [] }) });
  /** @type {(name: string, count: Count) => HTMLElement} */
  function valueToggle(name, { value, count }) {
    const test = value.includes('"') ? `${name}='${value}'` : `${name}="${value}"`;
    const isOn = state.pick.includes(test);
    const pick = isOn ? state.pick.filter((other) => other !== test) : [...state.pick, test];
    const countHolds = state.pick.every((other) => other.startsWith(`${name}=`));
    return toggle(value, countHolds ? count : null, { key: test, isOn, changes: { pick } });
  }
  /** @type {(name: string, operator: string, extreme: ?number) => HTMLElement} */
  function bound(name, operator, extreme) {
    const start = name + operator;
    const value = state.pick.find((test) => test.startsWith(start))?.slice(start.length) ?? "";
    const input = h("input", { type: "number", step: "any", placeholder: extreme, value, focusKey: start });
    const others = state.pick.filter((test) => !test.startsWith(start));
    input.onchange = () => submit({ pick: input.value ? [...others, start + input.value] : others });
    input.onkeydown = (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && (event.preventDefault(), input.blur(), input.focus());
    return h("label", {}, t(operator === ">=" ? "atLeast" : "atMost", name), input);
  }
  return fields.map(({ name, values, lowest, highest }) =>
    lowest === null
      ? group(name === "label" ? t("labels") : name, values.map((count) => valueToggle(name, count)))
      : h("section.pair", {}, bound(name, ">=", lowest), bound(name, "<=", highest)));
}
