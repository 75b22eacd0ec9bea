// The boxes of a flame graph, from the list that html/flame.c wrote.
import { data, sum } from "./data.js";
import { plural } from "./format.js";

const SHADES = 5, NARROWEST_SHARE = 1 / 600;

function shadeOf(name) {
    let hash = 0;
    for (const letter of name)
        hash = (hash * 31 + letter.codePointAt(0)) >>> 0;
    return hash % SHADES;
}

// The class in svg/colours.css.
export function boxColour({ name, own, isMerged, parent, value, before }) {
    if (data.diff && value !== before) {
        const share = Math.min(value, before) / Math.max(value, before);
        const shade = Math.min(SHADES - 1, Math.floor((1 - share) * SHADES));
        return (value > before ? "more" : "less") + shade;
    }
    if (data.diff || !parent)
        return "plain";
    return isMerged ? "merged" : (own ? "own" : "library") + shadeOf(name);
}

// Returns the boxes depth first, the root first. `start` and `width` are in the metric's unit.
export function decodeFlame(list) {
    const root = { name: "all", depth: 0, start: 0, value: 0, before: 0, width: 0, children: [] };
    const boxes = [root], around = [root], stride = data.diff ? 5 : 3;
    for (let at = 0; at < list.length; at += stride) {
        const [depth, code, value, before = 0, width = value] = list.slice(at, at + stride);
        const name = code >= 0 ? data.flame_names[code >> 1]
            : `[${plural(-code, "small branch", "small branches")} merged]`;
        const box = { name, depth, value, before, width, self: value, children: [],
            own: code % 2 === 1, isMerged: code < 0, parent: around[depth - 1] };
        box.parent.children.push(box);
        boxes.push((around[depth] = box));
    }
    for (const box of boxes.slice(1).reverse())
        for (const key of ["value", "before", "width"])
            box.parent[key] += box[key];
    for (const box of boxes) {
        let start = box.start;
        for (const child of box.children) {
            child.start = start;
            start += child.width;
        }
    }
    return boxes;
}

// One box in place of several siblings, which a zoom into it shows.
function groupOf(members) {
    const total = (key) => sum(members.map((box) => box[key]));
    const { depth, start, parent } = members[0];
    return { name: `[${plural(members.length, "small branch", "small branches")}: zoom to see]`,
        depth, start, parent, members, children: [], isMerged: true,
        holds: members.some((box) => box.matches || box.holds),
        value: total("value"), before: total("before"), width: total("width") };
}

// For the address: a box's place in the list, or that of each member of a group.
export function placeOf(box, boxes) {
    return (box.members ?? [box]).map((one) => boxes.indexOf(one)).join(" ");
}

export function boxAtPlace(place, boxes) {
    const members = (place ?? "").split(" ").map((one) => boxes[one]).filter(Boolean);
    return members.length > 1 ? groupOf(members) : members[0] ?? boxes[0];
}

// The boxes above the target, the target at full width, and all below it that can be seen. A box
// that is too narrow is still drawn if it has a match, though not what is below it.
export function boxesInView(target) {
    const isWide = ({ width }) => width >= target.width * NARROWEST_SHARE;
    const shown = [], waiting = [...target.members ?? [target]].reverse();
    for (let box = target.parent; box; box = box.parent)
        shown.unshift(box);
    while (waiting.length > 0) {
        const box = waiting.pop(), narrow = box.children.filter((child) => !isWide(child));
        const rest = (narrow.length > 1 ? [groupOf(narrow)] : narrow)
            .filter((one) => isWide(one) || one.matches || one.holds);
        box.hidesMatch = box.holds && (box.isMerged || !isWide(box));
        shown.push(box);
        if (isWide(box))
            waiting.push(...rest, ...box.children.filter(isWide).reverse());
    }
    return shown;
}

// For each function in turn, the merged boxes that hold it.
export function decodeHiding(list, boxes) {
    const hiding = [[]];
    for (const place of list) {
        if (place === 0)
            hiding.push([]);
        else
            hiding.at(-1).push(boxes[place]);
    }
    return hiding;
}

// Sets each box's `matches`, and its `holds` if a match is below it or merged into it. Returns the
// value under the matches, counting each stack once, and that of the merged boxes elsewhere.
export function searchFlame(boxes, isWanted, hiding) {
    let lit = 0, merged = 0;
    for (const box of boxes.slice(1)) {
        box.matches = !box.isMerged && isWanted(box.name);
        box.holds = hiding.has(box);
        box.isUnderMatch = box.parent.matches || box.parent.isUnderMatch;
        lit += box.matches && !box.isUnderMatch ? box.value : 0;
        merged += box.isMerged && !box.isUnderMatch ? box.value : 0;
    }
    for (const box of boxes.slice(1).reverse())
        box.parent.holds ||= box.matches || box.holds;
    return [lit, merged];
}
