import { FILTERS, linkTo, partsOf } from "./address.js";
import { get, post } from "./api.js";
import { fileName, fill, h } from "./dom.js";
import { t } from "./strings.js";

const PAGE = 48;
const DEEPEST = 9000;
const JUDGED = 10;

export const altText = (item) => item.captions[0] ?? fileName(item.path);

export const verdict = ({ right }) =>
  typeof right === "boolean" &&
  h(`span.verdict.${right ? "right" : "wrong"}`, {}, `${right ? "✓" : "✕"} ${t(right ? "right" : "wrong")}`);

export function picture(source, alt) {
  const onerror = (event) => event.target.replaceWith(h("span.missing", {}, alt, h("small", {}, t("unavailable"))));
  return h("img", { loading: "lazy", src: source, alt, onerror });
}

export const problem = (error, retry) =>
  h("div.notice.error", { role: "alert" },
    h("strong", {}, t("failed")),
    h("span", {}, error.message),
    retry && !error.isFinal && h("button", { onclick: retry }, t("retry")));

/** One collection's answer to one search. It grows as its end scrolls into view. */
export class Column {
  items = [];
  #offset = 0;
  #loading = null;
  #isComplete = false;
  #isWeak = false;
  #isCompared;
  #status = h("p.status", { role: "status" });
  #notes = h("div");
  #end = h("div.end");

  constructor(collection, state, find, { titled }) {
    Object.assign(this, { collection, state, find, parts: partsOf(state) });
    this.#isCompared = titled;
    const model = t("model", collection.trained ? collection.model : t("untrained"), collection.bits);
    this.list = h(`ol.${find}`, { onkeydown: moveFocus });
    this.element = h("section.column", {},
      titled && h("h2", {}, collection.name, h("small", {}, model)),
      this.#status, this.#notes, this.list, this.#end);
    this.#status.textContent = t(this.parts.length ? "loading" : "newest");
    this.more();
  }

  more() {
    if (this.#isComplete) return Promise.resolve();
    return (this.#loading ??= this.#load().finally(() => (this.#loading = null)));
  }

  async #load() {
    this.element.ariaBusy = "true";
    fill(this.#end, h("div.spinner", { role: "progressbar", ariaLabel: t("loading") }));
    try {
      this.#show(await this.#fetch());
    } catch (error) {
      if (!this.items.length) this.#status.textContent = "";
      fill(this.#end, problem(error, () => this.more()));
    }
    this.element.ariaBusy = "false";
  }

  async #fetch() {
    const asked = { collection: this.collection.name, find: this.find, k: PAGE, offset: this.#offset };
    for (const name of FILTERS) if (this.state[name]) asked[name] = this.state[name];
    if (!this.parts.length) return { results: await get("items", asked) };
    for (const name of ["label", "field", "where"]) asked[name] &&= [asked[name]];
    const { mode, min_score, group_by } = this.state;
    // Side by side, a caption's words would find its image whatever the model.
    const words = mode !== "scene" && !this.#isCompared;
    const query = { ...asked, parts: this.parts, mode: mode === "scene" ? "best" : mode, words, min_score, group_by };
    return (await post("searches", { queries: [query] }))[0];
  }

  #show(page) {
    if (!this.#offset) this.#summarise(page);
    // A deeper search, or a running index, may move a result across the page break.
    const shown = new Set(this.items.map((item) => item.id));
    for (const [place, item] of page.results.entries()) {
      if (!this.#isWeak && this.#offset + place >= (page.strong ?? Infinity)) {
        this.#isWeak = true;
        if (this.items.length) this.list.append(h("li.divider", {}, t("weaker")));
      }
      if (shown.has(item.id)) continue;
      this.items.push(item);
      this.list.append(h(this.#isWeak ? "li.weak" : "li", {}, this.#link(item)));
    }
    this.#offset += PAGE;
    this.#isComplete = page.results.length < PAGE || this.#offset > DEEPEST;
    fill(this.#end, !this.#isComplete && this.#moreButton());
  }

  #summarise({ results, searched, milliseconds, strong, notes = [] }) {
    const judged = results.slice(0, JUDGED).filter((result) => typeof result.right === "boolean");
    if (this.parts.length) {
      this.#status.textContent = [
        t("searched", searched, this.find.slice(0, -1), Math.round(milliseconds)),
        judged.length && t("rightOf", judged.filter((result) => result.right).length, judged.length),
        results.length && strong === null && t("unjudged"),
      ].filter(Boolean).join(" · ");
    }
    const isFiltered = [...FILTERS, "min_score"].some((name) => this.state[name]);
    const messages = results.length
      ? [strong === 0 && t("noMatch"), ...notes]
      : this.collection.waiting && notes.length
        ? notes
        : [t(isFiltered ? "nothingPasses" : `no${this.find}`), ...(this.collection[this.find] ? notes : [])];
    fill(this.#notes, messages.map((message) => message && h("p.notice", { role: "status" }, message)));
  }

  #link(item) {
    const link = linkTo({ ...this.state, open: item.id, in: this.collection.name });
    const score = "score" in item && h("span.score", { title: t("score") }, item.score.toFixed(3));
    item.link = item.path
      ? h("a.tile", link, picture(item.thumbnail, altText(item)),
          h("span.caption", { ariaHidden: "true" }, h("span", {}, altText(item)), score), verdict(item))
      : h("a.row", link, h("span.text", { dir: "auto" }, item.text), verdict(item), score);
    return item.link;
  }

  #moreButton() {
    const button = h("button", { onclick: () => this.more() }, t("more"));
    const watcher = new IntersectionObserver(([{ isIntersecting }]) => {
      if (!isIntersecting) return;
      watcher.disconnect();
      this.more();
    }, { rootMargin: "400px" });
    watcher.observe(button);
    return button;
  }
}

function moveFocus(event) {
  const links = [...event.currentTarget.querySelectorAll("a")];
  const at = links.indexOf(event.target);
  const left = (link) => link.getBoundingClientRect().left;
  const isInLine = (link) => Math.abs(left(link) - left(event.target)) < 2;
  const target = {
    ArrowRight: () => links[at + 1],
    ArrowLeft: () => links[at - 1],
    ArrowDown: () => links.slice(at + 1).find(isInLine),
    ArrowUp: () => links.slice(0, at).findLast(isInLine),
  }[event.key]?.();
  if (!target || event.altKey || event.metaKey) return;
  event.preventDefault();
  target.focus();
}
