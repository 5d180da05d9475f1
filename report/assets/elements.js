// The page's elements. Strings only ever become text nodes, so no name in the data is markup.

function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const add = (parent, ...description) => parent.appendChild(el(...description));
const note = (parent, text = "") => add(parent, "p", { className: "note" }, text);
const pair = (parent) => add(parent, "div", { className: "pair" });
const sentences = (...parts) => parts.filter(Boolean).join(" ");

function section(id, link, title, lead) {
  add(document.querySelector("nav"), "a", { href: `#${id}` }, link);
  const element = add(document.querySelector("main"), "section", { id }, el("h2", {}, title));
  note(element, lead);
  return element;
}

function part(parent, title, lead) {
  const element = add(parent, "div", {}, el("h3", {}, title));
  note(element, lead);
  return element;
}

/** A row of controls. `values` holds what they are set to, by name. */
class Controls {
  values = {};
  #changed = () => {};

  constructor(parent) {
    this.row = add(parent, "div", { className: "controls" });
  }

  choice(name, title, options, { start = options[0], label = String } = {}) {
    const select = el("select", { name }, ...options.map((each) => el("option", {}, label(each))));
    select.selectedIndex = Math.max(options.indexOf(start), 0);
    select.onchange = () => this.#set(name, options[select.selectedIndex]);
    this.values[name] = options[select.selectedIndex];
    if (options.length > 1) add(this.row, "label", {}, title, select);
    return this;
  }

  number(name, title, min, max, value) {
    const slider = el("input", { type: "range", min, max, value, ariaLabel: title });
    const box = el("input", { type: "number", name, min, max, value });
    slider.oninput = () => this.#set(name, Number((box.value = slider.value)));
    box.oninput = () => {
      if (box.value !== "" && box.validity.valid) this.#set(name, Number((slider.value = box.value)));
    };
    this.values[name] = value;
    add(this.row, "label", {}, title, box, slider);
    return this;
  }

  symbol(title = "Symbol") {
    return this.choice("symbol", title, pluck(DATA.prices, "symbol"));
  }

  /** Draws now, and after every change. */
  drive(draw) {
    this.#changed = draw;
    draw(this.values);
  }

  #set(name, value) {
    this.values[name] = value;
    this.#changed(this.values);
  }
}

const SOME_SYMBOLS =
  DATA.run.symbols > DATA.prices.length &&
  `The page holds ${DATA.prices.length} of the ${count(DATA.run.symbols)} symbols, spread from the best skill to the worst.`;
const ADJUSTED = DATA.run.adjusted && "Prices are adjusted for splits and dividends.";
const GONE = "This run's details were dropped by “walkfold gc”, and cannot be shown.";
