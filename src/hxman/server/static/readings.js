// @ts-check
// What a search has understood in its text, as chips. Removing one makes its words plain words.
import { fill, h } from "./dom.js";
import { submit } from "./form.js";
import { t } from "./strings.js";

/** The words of the chip that was last pressed. The chip that takes its place gets the focus. */
let pressedWords = "";

/**
 * Show a chip for each reading. One that was removed leaves a chip that brings it back.
 * @param {HTMLElement} group
 * @param {{ text: string, description: string }[]} understood
 * @param {string[]} literal The words of the readings that were removed.
 */
export function showReadings(group, understood, literal) {
  const read = understood.map(({ text, description }) =>
    chip(text, description, t("takeLiterally", text), [...literal, text]));
  const removed = literal.map((text) =>
    chip(text, t("literally", text), t("readAgain", text), literal.filter((other) => other !== text)));
  for (const button of removed) button.classList.add("literal");
  const chips = [...read, ...removed];
  fill(group, chips);
  chips.find(({ value }) => value === pressedWords)?.focus();
  pressedWords = "";
}

/**
 * @param {string} words What it stands for, as typed.
 * @param {string} label
 * @param {string} title What pressing it does.
 * @param {string[]} literal The words that are plain words after that.
 * @returns {HTMLButtonElement}
 */
function chip(words, label, title, literal) {
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.detail > 1) return; // The second half of a double click would undo the first.
    pressedWords = words;
    submit({ literal });
  }
  return h("button.chip", { value: words, title, onclick },
    h("span", { dir: "auto" }, label), h("span", { ariaHidden: "true" }, "✕"));
}
