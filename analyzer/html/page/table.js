// Tables that sort by any column, and whose rows can be chosen with the mouse or the keyboard.
import { recall, remember } from "./address.js";
import { element, fill } from "./dom.js";

export function numberColumn(title, value, format) {
    return { title, value, show: (row) => format(value(row)) };
}

export function meter(share) {
    return element("span", "meter", element("span", { style: `width:${100 * share}%` }));
}

export function minor(column) {
    return { ...column, isMinor: true };
}

function classOf({ kind = "", isMinor }) {
    return isMinor ? `${kind} minor` : kind;
}

function compareValues(a, b) {
    return typeof a === "string" ? a.localeCompare(b) : a - b;
}

function moveInTable(event) {
    const line = event.target, body = line.parentElement;
    const next = { ArrowDown: line.nextSibling, ArrowUp: line.previousSibling, Enter: line,
        Home: body.firstChild, End: body.lastChild }[event.key];
    if (next && line.matches("tr")) {
        event.preventDefault();
        next.focus();
        next.click();
    }
}

// A column has a `title`, a `value(row)` to sort by, and may have `show(row, isSorted)` and a
// `kind`: "text", or "wide" for those that take the spare room. A narrow window leaves out one
// that `isMinor`. `rest` is a last row, which stays last.
// A row of a tree has a `parent`, and shows while that `isOpen`. Sorted, a tree is flat, and
// leaves out each row that `is_aside`.
// `onChoose(row, false, column)` is called at once for `chosen`, or else for the first row unless
// `chosen` is null, and with true when the reader chooses. The column is the figure that was
// clicked, or else the one that the rows are sorted by. The address keeps the order under `name`.
export function table(columns, rows, { name, rest, onChoose, chosen } = {}) {
    const body = element("tbody", { onkeydown: moveInTable }), sortKey = `sort-${name}`;
    let current = chosen === null || rows.includes(chosen) ? chosen : rows[0];
    let order, shown, sorted;

    const cells = (row) => columns.map((column) => element("td", classOf(column),
        column.show ? column.show(row, order !== rows) : column.value(row)));
    const isUnfolded = ({ parent }) => !parent || (parent.isOpen && isUnfolded(parent));

    function markCurrent() {
        const stop = Math.max(0, shown.indexOf(current));
        shown.forEach((row, place) => {
            body.children[place].setAttribute("aria-current", row === current);
            body.children[place].tabIndex = place === stop ? 0 : -1;
        });
    }

    function onRowClick({ target }, row) {
        if (target.matches(".fold")) {
            row.isOpen = !row.isOpen;
            drawRows();
            body.children[shown.indexOf(row)].querySelector(".fold").focus();
        } else if (onChoose) {
            const column = columns[target.closest("td")?.cellIndex];
            onChoose((current = row), true, column?.kind === "" ? column : sorted);
            markCurrent();
        }
    }

    function drawRows() {
        shown = order.filter(order === rows ? isUnfolded : (row) => !row.is_aside);
        fill(body, shown.map((row) =>
            element("tr", { onclick: (event) => onRowClick(event, row) }, cells(row))));
        if (onChoose)
            markCurrent();
    }

    function sortRows() {
        const [, way, title] = /^(ascending|descending) (.*)/su.exec(recall(sortKey)) ?? [];
        const sign = way === "ascending" ? 1 : -1;
        sorted = columns.find((column) => column.title === title);
        headings.forEach((one, place) => (one.ariaSort = columns[place] === sorted ? way : null));
        order = !sorted ? rows
            : rows.toSorted((a, b) => sign * compareValues(sorted.value(a), sorted.value(b)));
        drawRows();
    }

    // A column sorts one way, then the other, and then gives back the first order.
    function sortBy(column, heading) {
        const ways = column.kind ? ["ascending", "descending"] : ["descending", "ascending"];
        const way = ways[ways.indexOf(heading.ariaSort) + 1];
        remember({ [sortKey]: way && `${way} ${column.title}` });
        sortRows();
        if (current?.site)
            onChoose?.(current, false, sorted);
    }

    const headings = columns.map((column, place) =>
        element("th", { class: classOf(column), onclick: () => sortBy(column, headings[place]) },
            element("button", {}, column.title)));
    for (let above = current?.parent; above; above = above.parent)
        above.isOpen = true;
    sortRows();
    if (current)
        onChoose?.(current, false, sorted);
    const narrow = columns.filter(({ kind, isMinor }) => !isMinor && !kind?.includes("wide"));
    return element("table", { style: `--narrow-columns:${narrow.length}` },
        element("thead", {}, element("tr", {}, headings)), body,
        rest && element("tfoot", {}, element("tr", {}, cells(rest))));
}
