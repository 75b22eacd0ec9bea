// Names that may be too long for their place. The middle gives way, and the end stays.
import { dim, element } from "./dom.js";

const KEPT_END = 32, KEPT_SPAN_END = 12;
const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/u;

// The function's own name, after the last "::" that is not inside brackets.
function splitName(name) {
    let depth = 0, start = 0;
    for (const { 0: sign, index } of name.matchAll(/::|[<([{]|[>)\]}]/g)) {
        if (sign !== "::")
            depth = Math.max(0, depth + ("<([{".includes(sign) ? 1 : -1));
        else if (depth === 0)
            start = index;
    }
    return [name.slice(0, start), name.slice(start)];
}

export function functionName(name) {
    const [scope, own] = splitName(name);
    return [scope && element("span", "code clip scope", scope),
        element("span", own.length > KEPT_END ? "code clip own long" : "code clip own", own)];
}

// What a reader takes for letters: an accent stays with its letter, and an emoji stays whole.
export function lettersOf(text) {
    return Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment);
}

// The tests of one suite, or the routes of one service, differ only at the end. A script that
// runs from right to left stays in one piece, which the browser orders and joins.
export function spanName(name) {
    const letters = lettersOf(name), isSplit = letters.length > KEPT_SPAN_END + 1;
    const start = isSplit && !RIGHT_TO_LEFT.test(name) ? letters.length - KEPT_SPAN_END : 0;
    return [start > 0 && element("span", "code clip scope", letters.slice(0, start).join("")),
        element("span", "code clip own", letters.slice(start).join(""))];
}

// One line: a function, a place that stays whole, and a note, which is the first to be cut.
export function nameLine({ before, name, place, note }) {
    return element("span", { class: "name", title: `${name} ${place ?? ""}${note ?? ""}`.trim() },
        before, functionName(name), place && dim("\u2002", place),
        note && element("span", "dim clip note", note));
}

export function formatSpanPath(names) {
    return names.join(" › ");
}
