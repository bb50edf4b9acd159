// A long list is made of blocks. Only those near the screen hold anything, so memory stays flat.
import { fill, h } from "./dom.js";
import { problem } from "./sheet.js";

const NEAR = "1200px 0px";
const SETTLE_MS = 60;

export class Blocks {
  #all = [];
  #byElement = new Map();
  #observer = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) this.#byElement.get(target).setNear(isIntersecting);
  }, { rootMargin: NEAR });
  #draw;
  count = 0;

  /** `draw` gives an item's content, from it and its position in the whole list. */
  constructor(draw) {
    this.#draw = draw;
  }

  /** `load` gives the block's items, whenever they are needed. */
  add(className, count, load) {
    const block = new Block(className, this.count, count, load, this.#draw);
    this.count += count;
    this.#all.push(block);
    this.#byElement.set(block.element, block);
    this.#observer.observe(block.element);
    return block;
  }

  async itemAt(position) {
    const block = this.#holding(position);
    return block && (await block.items())[position - block.first];
  }

  async focus(position) {
    (await this.entryAt(position))?.querySelector("a")?.focus();
  }

  /** The element that shows an item, once it is drawn. */
  async entryAt(position) {
    const block = this.#holding(position);
    await block?.show();
    return block?.element.children[position - block.first];
  }

  /** The first item that is drawn and not above the screen, with its position and its top edge. */
  firstOnScreen() {
    const isNotAbove = (element) => element.getBoundingClientRect().bottom > 0;
    const block = this.#all.find(({ element }) => isNotAbove(element));
    if (!block) return null;
    const entries = [...block.element.children];
    const n = Math.max(entries.findIndex(isNotAbove), 0);
    return { position: block.first + n, top: (entries[n] ?? block.element).getBoundingClientRect().top, id: entries[n]?.itemId };
  }

  /** The ids of the items from one position to another, in either order. */
  async idsBetween(one, other) {
    return (await this.#itemsBetween(Math.min(one, other), Math.max(one, other))).map(({ id }) => id);
  }

  /** Where an item is within a stretch of the list, or undefined. */
  async positionOf(id, first, last) {
    const found = (await this.#itemsBetween(first, last)).findIndex((item) => item.id === id);
    return found < 0 ? undefined : first + found;
  }

  async #itemsBetween(first, last) {
    const items = [];
    for (const block of this.#all) {
      if (block.first > last || block.first + block.count <= first) continue;
      items.push(...(await block.items()).slice(Math.max(first - block.first, 0), last + 1 - block.first));
    }
    return items;
  }

  close() {
    this.#observer.disconnect();
    for (const block of this.#all) block.release();
  }

  #holding(position) {
    return position < this.count ? this.#all.findLast(({ first }) => first <= position) : undefined;
  }
}

class Block {
  #load;
  #draw;
  #items = null;
  #timer = 0;
  #isShown = false;

  constructor(className, first, count, load, draw) {
    [this.first, this.count, this.#load, this.#draw] = [first, count, load, draw];
    this.element = h(`ol.${className}`, { "--count": count, start: first + 1 });
  }

  items() {
    return (this.#items ??= Promise.resolve(this.#load()).catch((error) => {
      this.#items = null;
      throw error;
    }));
  }

  /** One that is only scrolled past is never loaded. */
  setNear(isNear) {
    clearTimeout(this.#timer);
    if (isNear) this.#timer = setTimeout(() => this.show(), scrollY ? SETTLE_MS : 0);
    else if (!this.element.contains(document.activeElement)) this.#empty();
  }

  async show() {
    if (this.#isShown) return;
    const asked = this.items();
    try {
      const items = await asked;
      if (this.#isShown || asked !== this.#items) return;
      fill(this.element, items.map((item, n) => h("li", { itemId: item.id }, this.#draw(item, this.first + n))));
      this.element.style.removeProperty("height");
      this.#isShown = true;
    } catch (error) {
      fill(this.element, h("li.fault", {}, problem(error, () => this.show())));
    }
  }

  /** Chromium holds on to a lazy image that it has not loaded, and with it to its tile. */
  release() {
    for (const image of this.element.querySelectorAll("img")) {
      image.onerror = null;
      image.removeAttribute("src");
      image.loading = "eager";
    }
  }

  #empty() {
    // Rows of text have no height that can be worked out, as tiles have.
    if (this.#isShown && this.element.matches(".texts")) this.element.style.height = `${this.element.offsetHeight}px`;
    this.release();
    fill(this.element);
    [this.#items, this.#isShown] = [null, false];
  }
}
