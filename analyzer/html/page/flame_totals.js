// Beside the flame graph: exact totals by function and by module, as --by gives them.
import { recall, remember } from "./address.js";
import { data } from "./data.js";
import { dim, element, emptyNote, fill, menu, spacer } from "./dom.js";
import { formatCount, formatMetric, formatShare } from "./format.js";
import { nameLine } from "./names.js";
import { changeCell } from "./overview.js";
import { numberColumn, table } from "./table.js";

const SHOWN_TOTALS = 200;

// From the list that html/flame.c wrote. `count` includes those that it had no room for.
export function decodeTotals({ count, rows: list }) {
    const rows = [], stride = data.diff ? 4 : 3;
    for (let at = 0; at < list.length; at += stride) {
        const [code, self, total, before] = list.slice(at, at + stride);
        rows.push({ name: data.flame_names[code], self, total, before });
    }
    return { count, rows };
}

function totalsTable(rows, metric, whole, onPick) {
    const format = (value) => formatMetric(metric, value), total = (row) => row.total;
    const show = ({ name }) => onPick
        ? element("button", { class: "plain-button", onclick: () => onPick(name) },
            nameLine({ name }))
        : nameLine({ name });
    return table([
        { title: "Name", kind: "wide", value: ({ name }) => name, show },
        numberColumn("Self", (row) => row.self, (value) => dim(value > 0 ? format(value) : "–")),
        numberColumn("Total", total, format),
        data.diff ? numberColumn("Change", (row) => row.total - row.before,
            (change) => changeCell(change, format))
            : numberColumn("Share", total, (value) => formatShare(value, whole)),
    ], rows, { name: "totals" });
}

// `onPick(name)` is called for a function that is clicked.
export function totalsCard(onPick) {
    const content = element("div", "scroll"), note = element("span", "dim clip");
    let state;

    function show(newState) {
        const { metric, whole, functions, modules } = (state = newState);
        const isByModule = select.value === "module";
        const { count, rows } = isByModule ? modules : functions;
        const shown = rows.slice(0, SHOWN_TOTALS);
        fill(note, shown.length < count && `the top ${shown.length} of ${formatCount(count)}`);
        fill(content, rows.length === 0 ? emptyNote("None.")
            : totalsTable(shown, metric, whole, !isByModule && onPick));
    }

    const select = menu("Totals", [["function", "By function"], ["module", "By module"]],
        recall("by") === "module" ? "module" : "function", (by) => {
            remember({ by });
            show(state);
        });
    return { show, card: element("section", { class: "card", id: "flame-totals" },
        element("div", "bar tools", select, spacer(), note), content) };
}
