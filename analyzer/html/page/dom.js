// Makes elements. Text only ever becomes a text node or an attribute, and never markup.

// Control characters, and those that would reorder a line, become visible escapes.
export function visible(text) {
    return String(text).replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, (letter) => {
        const code = letter.charCodeAt(0).toString(16);
        if (letter === "\n")
            return "\\n";
        return code.length <= 2 ? "\\x" + code.padStart(2, "0") : "\\u" + code.padStart(4, "0");
    });
}

// Replaces the children. Arrays are flattened, and false, null and undefined are left out.
export function fill(parent, ...children) {
    parent.replaceChildren();
    for (const child of children.flat(Infinity))
        if (child !== false && child !== null && child !== undefined)
            parent.append(child instanceof Node ? child : visible(child));
    return parent;
}

function build(node, attributes, children) {
    const named = typeof attributes === "string" ? { class: attributes } : attributes;
    for (const [key, value] of Object.entries(named)) {
        if (typeof value === "function")
            node.addEventListener(key.slice("on".length), value);
        else if (value !== false && value !== undefined)
            node.setAttribute(key, visible(value));
    }
    return fill(node, children);
}

// `attributes` is an object, in which a function is a listener ("onclick"), or else the class.
export function element(tag, attributes = {}, ...children) {
    return build(document.createElement(tag), attributes, children);
}

export function shape(tag, attributes = {}, ...children) {
    const namespace = document.querySelector(".logo").namespaceURI;
    return build(document.createElementNS(namespace, tag), attributes, children);
}

export function byId(id) {
    return document.getElementById(id);
}

export function dim(...children) {
    return element("span", "dim", children);
}

export function spacer() {
    return element("span", "spacer");
}

export function swatch(colour) {
    return element("span", { class: "swatch", style: `background:${colour}` });
}

export function card(title, note, content) {
    return element("section", { class: "card", "aria-label": title },
        element("div", "bar", element("h2", {}, title), element("span", "dim clip", note)),
        element("div", "scroll", content));
}

export function emptyNote(text) {
    return element("p", "empty", text);
}

// Small labelled figures in a row, from [label, text] pairs.
export function pairs(items) {
    return element("div", "pairs",
        items.map(([label, text]) => element("span", {}, dim(label), element("b", {}, text))));
}

// `options` are [value, label] pairs.
export function menu(label, options, chosen, onChoose) {
    const select = element("select",
        { "aria-label": label, onchange: () => onChoose(select.value) },
        options.map(([value, text]) => element("option", { value }, text)));
    select.value = chosen;
    return select;
}

export function showTooltip(event, ...content) {
    const tip = fill(byId("tooltip"), content), gap = 14;
    tip.hidden = false;
    tip.style.left = tip.style.top = "0";
    const place = (at, size, room) =>
        `${Math.max(0, at + gap + size < room ? at + gap : at - gap - size)}px`;
    const { offsetWidth, offsetHeight } = tip;
    tip.style.left = place(event.clientX, offsetWidth, innerWidth);
    tip.style.top = place(event.clientY, offsetHeight, innerHeight);
}

export function hideTooltip() {
    byId("tooltip").hidden = true;
}
