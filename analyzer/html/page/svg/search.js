// The search of both flame graphs, the page's and the SVG file's.

// A name matches if it holds the text in any case, or if it is the very text between quotes.
export function nameMatcher(text) {
    const exact = /^"(.+)"$/su.exec(text.trim())?.[1], part = text.trim().toLowerCase();
    return (name) => exact ? name === exact : part !== "" && name.toLowerCase().includes(part);
}

// The [least, most] that the stacks with any of several functions can have. Each function's `self`
// and `total` are exact, but merged boxes hide which of them share a stack. `lit` is the amount
// under the matching boxes, and `merged` that of the merged boxes elsewhere.
export function matchBounds(functions, lit, merged) {
    const add = (key) => functions.reduce((amount, one) => amount + one[key], 0);
    const least = Math.max(lit, add("self"), ...functions.map(({ total }) => total));
    return [least, Math.max(least, Math.min(add("total"), lit + merged))];
}
