// A long list is made of blocks. Only those near the screen hold anything, so memory stays flat.
import { fill, h } from "./dom.js";
import { problem } from "./tiles.js";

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
    const block = this.#holding(position);
    await block?.show();
    block?.element.children[position - block.first]?.querySelector("a")?.focus();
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
    [this.first, this.#load, this.#draw] = [first, load, draw];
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
      fill(this.element, items.map((item, n) => h("li", {}, this.#draw(item, this.first + n))));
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
