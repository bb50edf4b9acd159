// The items that are chosen, to be downloaded together. They are of one collection.
import { session, urlOf } from "./api.js";
import { $, fill, h } from "./dom.js";
import { t } from "./strings.js";

// The server puts no more files into one zip file.
const MOST = 500;

const ids = new Set();
let collection = null;
let lastClicked = null;

export const isChoosing = () => ids.size > 0;

export function chooser(id, itsCollection, name) {
  const isChosen = () => collection === itsCollection && ids.has(id);
  const onclick = ({ target, shiftKey }) => {
    if (collection !== itsCollection) ids.clear();
    collection = itsCollection;
    for (const box of shiftKey ? between(lastClicked, target) : [target]) {
      if (target.checked) ids.add(box.itemId);
      else ids.delete(box.itemId);
    }
    lastClicked = target;
    showSelection();
  };
  return session.downloads &&
    h("input.chooser", { type: "checkbox", ariaLabel: t("choose", name), checked: isChosen(), isChosen, itemId: id, onclick });
}

function between(first, last) {
  const boxes = [...last.closest(".list").querySelectorAll(".chooser")];
  const ends = [boxes.indexOf(first), boxes.indexOf(last)];
  return ends[0] < 0 ? [last] : boxes.slice(Math.min(...ends), Math.max(...ends) + 1);
}

function deselect() {
  ids.clear();
  showSelection();
}

export function showSelection() {
  for (const box of document.querySelectorAll(".chooser")) box.checked = box.isChosen();
  const [only] = ids;
  const href = ids.size > 1 ? urlOf("originals", { collection, id: [...ids] }) : urlOf(`items/${only}/original`, { collection });
  $("#selection").hidden = !ids.size;
  fill($("#selection"), ids.size && [
    h("span", { role: "status" }, t("chosen", ids.size)),
    ids.size > MOST ? t("tooMany", MOST) : h("a.button.primary", { href, download: "" }, t("download")),
    h("button", { onclick: deselect }, t("deselect")),
  ]);
}
