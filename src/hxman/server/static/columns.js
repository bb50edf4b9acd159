// One collection's part of a view: its items by date, or its answer to a search.
import { FILTERS, filtersOf, jump, linkTo, partsOf } from "./address.js";
import { get, post } from "./api.js";
import { Blocks } from "./blocks.js";
import { fill, h } from "./dom.js";
import { showReadings } from "./readings.js";
import { problem } from "./sheet.js";
import { monthName, t } from "./strings.js";
import { entry } from "./tiles.js";

// Every number of tiles in a row divides these.
const PAGE = 48;
const OF_A_MONTH = 96;
const MOST_AT_ONCE = 960;
const DEEPEST = 9000;
const JUDGED = 10;

/** `view` has the `state`, what to `find`, and whether several collections are served or shown. */
export const columnFor = (collection, view) =>
  new (partsOf(view.state).length || view.find === "texts" ? Ranking : Timeline)(collection, view);

class Column {
  status = h("p.status", { role: "status" }, t("loading"));
  notes = h("div");
  list = h("div.list", { onkeydown: moveFocus });
  end = h("div.end");
  blocks = new Blocks((item, position) =>
    entry(item, position, linkTo({ ...this.state, open: item.id, in: this.collection.name, at: position, start: item.start }), this));
  /** How many results must be fetched to get back to where it is now. */
  depth = 0;

  constructor(collection, { state, find, isCompared, areSeveral }) {
    Object.assign(this, { collection, state, find, isCompared, areSeveral, parts: partsOf(state) });
    this.asked = { collection: collection.name, find, ...filtersOf(state) };
    this.byCodes = state.mode === "hamming";
    this.ranking = this.byCodes ? "hamming" : state.mode || isCompared ? "scene" : "best";
    this.kind = find?.slice(0, -1) ?? (collection.videos || collection.recordings ? "item" : "image");
    const model = t("model", collection.trained ? collection.model : t("untrained"), collection.bits);
    this.element = h("section.column", {},
      isCompared && h("h2", {}, collection.name, h("small", {}, model)),
      this.status, this.notes, this.list, this.end);
  }

  itemAt(position) {
    return this.blocks.itemAt(position);
  }

  /** What it takes to come back to the item at the top of the screen. */
  place() {
    return { ...this.blocks.firstOnScreen(), depth: this.depth };
  }

  /** Scroll to where the item of a place is now. If it has gone, its position stands for it. */
  async returnTo(place) {
    const position = await this.positionOf(place) ?? Math.min(place.position, this.blocks.count - 1);
    const element = await this.blocks.entryAt(position);
    if (element?.isConnected) scrollBy(0, element.getBoundingClientRect().top - place.top);
  }

  positionOf({ id }) {
    return this.blocks.positionOf(id, 0, this.blocks.count - 1);
  }

  /** Shows that it is at work, and why that failed. */
  async attempt(work, retry) {
    this.element.ariaBusy = "true";
    fill(this.end, h("div.spinner", { role: "progressbar", ariaLabel: t("loading") }));
    try {
      fill(this.end, await work());
    } catch (error) {
      if (!this.blocks.count) this.status.textContent = "";
      fill(this.end, problem(error, retry));
    }
    this.element.ariaBusy = "false";
  }

  tell(messages) {
    fill(this.notes, messages.map((message) => message && h("p.notice", { role: "status" }, message)));
  }

  async tellWhyEmpty(notes = []) {
    if (![...FILTERS, "min_score"].some((name) => this.state[name]) && !this.state.pick.length) {
      const isAny = this.kind === "item" || this.collection[`${this.kind}s`] || this.collection.waiting;
      if (isAny && this.parts.length) return this.tell([t("nothingFits"), ...notes]);
      return this.tell(isAny && notes.length ? notes : [t("noneYet", this.kind, this.collection.command)]);
    }
    const unmet = notes.length ? [] : (await get("facets", { ...this.asked, k: 1 })).unmet;
    this.tell([t("nothingPasses"), ...notes, ...unmet.map((what) => t("noneHas", what))]);
  }
}

/** All its months are laid out at once, so the scroll bar spans the library. */
class Timeline extends Column {
  /** Each month, with the positions of its first and its last item. */
  #months = [];

  allIds() {
    return get("ids", this.asked);
  }

  place() {
    const place = super.place();
    const month = this.#months.findLast(({ first }) => first <= place.position);
    return { ...place, month: month?.value, inMonth: place.position - month?.first };
  }

  /** Only the item's own month is read, however large the library is. */
  async positionOf(place) {
    const month = this.#months.find(({ value }) => value === place.month);
    if (!month) return undefined;
    const expected = Math.min(month.first + place.inMonth, month.last);
    const [first, last] = [Math.max(expected - MOST_AT_ONCE, month.first), Math.min(expected + MOST_AT_ONCE, month.last)];
    if (!place.id || (await this.itemAt(expected))?.id === place.id) return expected;
    return await this.blocks.positionOf(place.id, first, last) ?? expected;
  }

  async #tellOfUndated() {
    const undated = (await get("months", { ...this.asked, since: null, until: null })).find(({ value }) => value === "undated");
    if (undated) this.notes.append(h("p.notice", { role: "status" }, t("undatedLeftOut", undated.count)));
  }

  start() {
    return this.attempt(async () => {
      const months = await get("months", this.asked);
      const headings = months.map(({ value }) => h("h3", {}, value === "undated" ? t("undated") : monthName(value)));
      fill(this.list, months.map((month, n) => [headings[n], this.#blocksOf(month)]));
      this.status.textContent = t("counted", this.blocks.count, this.kind);
      if (!months.length) await this.tellWhyEmpty();
      if (this.state.since || this.state.until) await this.#tellOfUndated();
      if (!this.isCompared) this.element.append(years(months, headings));
    }, () => this.start());
  }

  #blocksOf({ value, count }) {
    this.#months.push({ value, first: this.blocks.count, last: this.blocks.count + count - 1 });
    return Array.from({ length: Math.ceil(count / OF_A_MONTH) }, (_, n) => {
      const stretch = { offset: n * OF_A_MONTH, k: Math.min(OF_A_MONTH, count - n * OF_A_MONTH) };
      return this.blocks.add("images", stretch.k, () => get(`months/${value}`, { ...this.asked, ...stretch })).element;
    });
  }
}

function years(months, headings) {
  const firsts = new Map(months.map(({ value }, n) => [value.slice(0, 4), headings[n]]).reverse());
  const buttons = [...firsts].reverse().map(([year, heading]) =>
    h("button", { title: heading.textContent, onclick: () => jump(() => heading.scrollIntoView()) }, year === "unda" ? "—" : year));
  return h("nav.years", { ariaLabel: t("years"), hidden: firsts.size < 2 }, buttons);
}

/** It grows as its end scrolls into view. */
class Ranking extends Column {
  #loading = null;
  #isComplete = false;
  #isWeak = false;
  #isJudged = false;
  #strongCount = 0;
  #seen = new Set();
  #readings = h("div.readings", { role: "group", ariaLabel: t("understood") });
  #endWatcher = new IntersectionObserver((changes) => changes.at(-1).isIntersecting && this.#more(), { rootMargin: "400px" });

  constructor(collection, view) {
    super(collection, view);
    if (!this.isCompared) this.status.before(this.#readings);
  }

  async start(depth = 0) {
    do {
      const before = this.depth;
      await this.#more(Math.min(Math.max(depth - this.depth, PAGE), MOST_AT_ONCE));
      if (this.depth === before) return;
    } while (this.depth < depth);
  }

  async itemAt(position) {
    if (position >= this.blocks.count) await this.start(PAGE * (Math.floor(position / PAGE) + 1 + (position < this.depth)));
    return super.itemAt(position);
  }

  /** A ranking has no end, so these are its strong matches, or else what has been shown. */
  async allIds() {
    while (this.#isJudged && !this.#isWeak && !this.#isComplete) {
      const before = this.depth;
      await this.#more(MOST_AT_ONCE);
      if (this.depth === before) break;
    }
    return await this.blocks.idsBetween(0, (this.#strongCount || this.blocks.count) - 1);
  }

  #more(k = PAGE) {
    if (this.#isComplete) return Promise.resolve();
    this.#endWatcher.disconnect();
    const work = async () => this.#show(await this.#fetch(k), k);
    return (this.#loading ??= this.attempt(work, () => this.#more()).finally(() => (this.#loading = null)));
  }

  async #fetch(k) {
    const stretch = { k, offset: this.depth };
    if (!this.parts.length) return { results: await get("items", { ...this.asked, ...stretch }) };
    const { group_by } = this.state;
    const min_score = this.state.min_score && Number(this.state.min_score.replace(",", "."));
    if (!(Math.abs(min_score ?? 0) <= 1)) throw Object.assign(new Error(t("badScore")), { isFinal: true });
    return (await post("searches", { queries: [{ ...this.query, ...stretch, min_score, group_by, total: false }] }))[0];
  }

  /** What both the search and an explanation of its results are asked. */
  get query() {
    const mode = this.byCodes ? "hamming" : "best";
    // Side by side, a caption's words would find its image whatever the model.
    const words = this.ranking === "best";
    return { ...this.asked, parts: this.parts, mode, words, literal: this.state.literal };
  }

  async #show(page, k) {
    const { results, strong } = page;
    this.#isJudged = typeof strong === "number";
    for (const result of results) if (!this.#isMarked(result)) result.right = null;
    if (!this.depth) await this.#summarise(page);
    const cut = this.#isWeak ? 0 : Math.max((strong ?? Infinity) - this.depth, 0);
    await this.#append(results.slice(0, cut));
    if (cut < results.length && !this.#isWeak) {
      this.#isWeak = true;
      this.#strongCount = this.blocks.count;
      if (this.blocks.count) this.list.append(h("p.divider", {}, t("weaker")));
    }
    await this.#append(results.slice(cut));
    this.depth += k;
    this.#isComplete = results.length < k || this.depth > DEEPEST;
    if (this.#isComplete) return null;
    const button = h("button", { onclick: () => this.#more() }, t("more"));
    this.#endWatcher.observe(button);
    return button;
  }

  /** Marks are for comparing. With one collection on show, only its labels make them telling. */
  #isMarked(result) {
    return this.isCompared || (this.areSeveral && result.labels.length > 0);
  }

  async #append(results) {
    // A deeper search, or a running index, may move a result across the page break.
    const identity = (item) => `${item.id} ${JSON.stringify(item.fields)}`;
    const fresh = [];
    for (const item of results) {
      if (!this.#seen.has(identity(item))) fresh.push(item);
      this.#seen.add(identity(item));
    }
    const className = (this.find === "texts" ? "texts" : "images") + (this.#isWeak ? ".weak" : "");
    for (let first = 0; first < fresh.length; first += PAGE) {
      const items = fresh.slice(first, first + PAGE);
      const block = this.blocks.add(className, items.length, () => items);
      this.list.append(block.element);
      await block.show();
    }
  }

  async #summarise({ results, searched, milliseconds, strong, understood, notes = [] }) {
    if (this.state.q && this.ranking === "best") showReadings(this.#readings, understood, this.state.literal);
    const judged = results.slice(0, JUDGED).filter((result) => typeof result.right === "boolean");
    this.status.textContent = !this.parts.length ? t("newest") : [
      t("searched", searched, this.kind, Math.round(milliseconds)),
      (this.isCompared || this.state.mode) && t(this.ranking),
      judged.length && t("rightOf", judged.filter((result) => result.right).length, judged.length),
      results.length && strong === null && t("unjudged"),
    ].filter(Boolean).join(" · ");
    if (!results.length) return await this.tellWhyEmpty(notes);
    this.tell([strong === 0 && t("noMatch"), ...notes]);
    if (judged.length) this.notes.append(h("p.key", {}, t("marksKey")));
  }
}

function moveFocus(event) {
  const links = [...event.currentTarget.querySelectorAll("a")];
  const at = links.indexOf(event.target.closest("li")?.querySelector("a"));
  const left = (link) => link.getBoundingClientRect().left;
  const isInLine = (link) => Math.abs(left(link) - left(links[at])) < 2;
  const target = at >= 0 && {
    ArrowRight: () => links[at + 1],
    ArrowLeft: () => links[at - 1],
    ArrowDown: () => links.slice(at + 1).find(isInLine),
    ArrowUp: () => links.slice(0, at).findLast(isInLine),
  }[event.key]?.();
  if (!target || event.altKey || event.metaKey) return;
  event.preventDefault();
  target.focus();
}
