// The items that are chosen, and what can be done with them together. They are of one collection.
import { annotate, askForAnnotations } from "./annotating.js";
import { current } from "./address.js";
import { get, session, urlOf } from "./api.js";
import { $, fill, h } from "./dom.js";
import { announceChange, problem, toast } from "./sheet.js";
import { t } from "./strings.js";

// The server puts no more files into one zip file.
const MOST = 500;

const kept = JSON.parse(sessionStorage.getItem("selection") ?? "{}");
const ids = new Set(kept.ids);
let collection = kept.collection;
let lastClicked = null;
let onScreen = [];

export const isChoosing = () => ids.size > 0;

export function chooser(id, position, column, name) {
  const isChosen = () => collection === column.collection.name && ids.has(id);
  const onclick = ({ target, shiftKey }) => {
    // The tiles in between may have left the page, so the list is asked.
    const isRange = shiftKey && lastClicked?.column === column;
    const range = isRange ? column.blocks.idsBetween(lastClicked.position, position) : [];
    lastClicked = { column, position };
    choose(column, [id], target.checked);
    if (isRange) chooseWhenKnown(column, range, target.checked);
  };
  return (session.downloads || session.adds_folders) &&
    h("label.chooser", {}, h("input", { type: "checkbox", ariaLabel: t("choose", name), checked: isChosen(), isChosen, onclick }));
}

function choose(column, chosen, isOn) {
  if (collection !== column.collection.name) ids.clear();
  collection = column.collection.name;
  for (const id of chosen) {
    if (isOn) ids.add(id);
    else ids.delete(id);
  }
  showSelection();
}

const chooseWhenKnown = (column, asking, isOn) => asking.then((chosen) => choose(column, chosen, isOn), (error) => toast(problem(error)));

/** What was ticked in another view must not be hidden along with these. */
function selectAll(column) {
  ids.clear();
  chooseWhenKnown(column, column.allIds(), true);
}

function deselect() {
  ids.clear();
  showSelection();
}

async function mark(changes, undoing, done) {
  const [where, marked] = [collection, [...ids]];
  const apply = (these) => annotate(where, marked, these).then(announceChange);
  try {
    await apply(changes);
    deselect();
    const undo = () => apply(undoing).then(() => toast(), (error) => toast(problem(error)));
    toast(h("p.notice", {}, t(done, marked.length), undoing && h("button", { onclick: undo }, t("undo"))));
  } catch (error) {
    toast(problem(error));
  }
}

/** A download cannot tell the page that it failed, so the page asks first. */
async function download(event) {
  event.preventDefault();
  const { href } = event.currentTarget;
  try {
    const missing = await get("missing", { collection, id: [...ids] });
    if (missing.length < ids.size) h("a", { href, download: "" }).click();
    if (!missing.length) return;
    toast(h("p.notice", { role: "alert" }, t("filesMissing", missing.length, ids.size, missing[0])));
    announceChange();
  } catch (error) {
    toast(problem(error));
  }
}

/** `columns` are those on the screen, if they have changed. */
export function showSelection(columns = onScreen) {
  onScreen = columns;
  sessionStorage.setItem("selection", JSON.stringify({ collection, ids: [...ids] }));
  for (const box of document.querySelectorAll(".chooser input")) box.checked = box.isChosen();
  const [only] = ids;
  const href = ids.size > 1 ? urlOf("originals", { collection, id: [...ids].slice(0, MOST) }) : urlOf(`items/${only}/original`, { collection });
  const column = columns.find((one) => one.collection.name === collection);
  const button = (label, onclick) => h("button", { focusKey: label, onclick }, t(label));
  const { hidden, favourite } = current();
  const edited = () => (deselect(), announceChange());
  $("#selection").hidden = !ids.size;
  fill($("#selection"), ids.size && [
    h("span", { role: "status" }, t("chosen", ids.size)),
    column && button("selectAll", () => selectAll(column)),
    session.adds_folders && [
      favourite ? button("unfavour", () => mark({ favourite: false }, { favourite: true }, "changedItems")) : button("favour", () => mark({ favourite: true }, null, "changedItems")),
      button("albumOrDate", () => askForAnnotations(collection, [...ids], edited)),
      hidden ? button("unhide", () => mark({ hidden: false }, { hidden: true }, "changedItems")) : button("hide", () => mark({ hidden: true }, { hidden: false }, "hidItems")),
    ],
    session.downloads && (ids.size > MOST ? h("small", {}, t("tooMany", MOST)) : h("a.button.primary", { href, download: "", onclick: download }, t("download"))),
    button("deselect", deselect),
  ]);
}
