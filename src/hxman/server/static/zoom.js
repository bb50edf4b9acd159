// @ts-check
// Zooming into the picture on the stage: by a double click, the wheel, a pinch, or + and -.

const STEP = 2.5;
const MOST = 10;
const WHEEL_PIXELS_A_DOUBLING = 400;

export class Zoom {
  #stage;
  #scale = 1;
  #x = 0;
  #y = 0;
  /** @type {Map<number, {x: number, y: number}>} */
  #pointers = new Map();

  /** @param {HTMLElement} stage */
  constructor(stage) {
    this.#stage = stage;
    stage.addEventListener("dblclick", (event) => this.toggle(event.clientX, event.clientY));
    stage.addEventListener("dragstart", (event) => this.isZoomed && event.preventDefault());
    stage.addEventListener("pointerdown", (event) => this.#pointers.set(event.pointerId, { x: event.clientX, y: event.clientY }));
    stage.addEventListener("pointermove", (event) => this.#move(event));
    for (const type of /** @type {const} */ (["pointerup", "pointercancel", "pointerleave"])) {
      stage.addEventListener(type, (event) => this.#pointers.delete(event.pointerId));
    }
    stage.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.#by(2 ** (-event.deltaY / WHEEL_PIXELS_A_DOUBLING), event.clientX, event.clientY);
    }, { passive: false });
    stage.closest("dialog")?.addEventListener("keydown", (event) => {
      const factor = { "+": STEP, "=": STEP, "-": 1 / STEP }[event.key];
      if (factor && !event.ctrlKey && !event.metaKey) this.#by(factor);
    });
  }

  get isZoomed() {
    return this.#scale > 1;
  }

  /**
   * @param {number} [x]
   * @param {number} [y]
   */
  toggle(x, y) {
    this.#by(this.isZoomed ? 1 / MOST : STEP, x, y);
  }

  reset() {
    this.#scale = 1;
    this.#show();
  }

  /** @param {PointerEvent} event */
  #move(event) {
    const before = this.#pointers.get(event.pointerId);
    if (!before) return;
    const now = { x: event.clientX, y: event.clientY };
    const other = [...this.#pointers.values()].find((pointer) => pointer !== before);
    this.#pointers.set(event.pointerId, now);
    if (other) {
      const [earlier, later] = [before, now].map(({ x, y }) => Math.hypot(x - other.x, y - other.y));
      this.#by(later / (earlier || later), other.x, other.y);
      return;
    }
    this.#x += now.x - before.x;
    this.#y += now.y - before.y;
    this.#show();
  }

  /**
   * The point of the picture at (x, y) of the screen stays where it is. By default it is the middle.
   * @param {number} factor
   * @param {number} [x]
   * @param {number} [y]
   */
  #by(factor, x, y) {
    if (!this.#picture) return;
    const box = this.#stage.getBoundingClientRect();
    const fromMiddleX = x === undefined ? 0 : x - box.left - box.width / 2;
    const fromMiddleY = y === undefined ? 0 : y - box.top - box.height / 2;
    const scale = Math.min(Math.max(this.#scale * factor, 1), MOST);
    this.#x = fromMiddleX - (fromMiddleX - this.#x) * scale / this.#scale;
    this.#y = fromMiddleY - (fromMiddleY - this.#y) * scale / this.#scale;
    this.#scale = scale;
    this.#show();
  }

  get #picture() {
    return this.#stage.querySelector("img");
  }

  #show() {
    this.#stage.classList.toggle("zoomed", this.isZoomed);
    const picture = this.#picture;
    if (!picture) return;
    /** @type {(shift: number, side: number) => number} */
    const within = (shift, side) => Math.min(Math.max(shift, side * (1 - this.#scale) / 2), side * (this.#scale - 1) / 2);
    this.#x = within(this.#x, picture.offsetWidth);
    this.#y = within(this.#y, picture.offsetHeight);
    picture.style.transform = `translate(${this.#x}px, ${this.#y}px) scale(${this.#scale})`;
    if (this.isZoomed && picture.dataset.original) {
      picture.src = picture.dataset.original;
      delete picture.dataset.original;
    }
  }
}
