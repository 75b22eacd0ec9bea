// Lays out the sections of the report. Their cells and notes are those of the text report, as
// analyzer/render/sheet.c wrote them, so nothing here knows any one section.
import { recall, remember } from "./address.js";
import { colourOf, course, draggedMoments } from "./course.js";
import { data, sitesById } from "./data.js";
import { card, dim, element, fill, swatch } from "./dom.js";
import { capitalize, formatCount } from "./format.js";
import { formatSpanPath, nameLine, spanName } from "./names.js";
import { siteDetail } from "./site.js";
import { meter, table } from "./table.js";

const DEEPEST_LEVEL = 12, LONG_TEXT = 40, MINOR_KEYS = ["via", "companion"];

// The metric whose stacks explain a row, by the key of its list or else by its section.
const LIST_METRICS = { leaks: "leaked", pins: "pinned", untouched: "untouched", copies: "copied",
    inspections: "live", waste: "allocated", processes: "allocated", pools: "pooled",
    mappings: "mapped", counts: "count" };

// The parts of a tab that are within one row of a list, or within none.
export function partsOf(tab, within = []) {
    return data.parts.filter((part) => part.tab === tab && String(part.within) === String(within));
}

export function cellText([body, , head = "", tail = ""], kind) {
    return (head + body + (kind === "name" && tail ? ` < ${tail}` : "")).trim();
}

function drawName([body, , head, tail], row, key, isSorted) {
    const site = key === "place" && sitesById.get(row.site);
    const path = (one) => one ? [...path(one.parent), one.cells[0][2] ?? ""] : [];
    if (!head)
        return body.trim();
    if (key === "span" || key === "path")
        return spanName(isSorted && row.parent ? formatSpanPath(path(row)) : head);
    return nameLine({ before: site && swatch(colourOf(site)), name: head, place: body.trim(),
        note: tail && ` < ${tail}` });
}

function drawCell(cell, key, kind) {
    const text = cellText(cell), [, value, , sides] = cell;
    if (kind === "change")
        return element("span",
            { class: value > 0 ? "worse" : value < 0 ? "better" : "dim", title: sides }, text);
    if (key === "status" && text)
        return element("span", `chip ${text}`, text);
    return kind === "id" ? dim(text) : [text, kind === "share" && text && meter(value)];
}

function drawBranch(row, content) {
    const fold = row.hasChildren && element("button",
        { class: "link fold", "aria-expanded": String(row.isOpen), "aria-label": "Open or close" });
    return element("span",
        { class: "name branch", style: `--depth:${Math.min(row.depth, DEEPEST_LEVEL)}` },
        fold, content);
}

function columnsOf({ columns, rows }) {
    const branching = rows.some((row) => row.hasChildren) &&
        columns.findIndex(([, , kind], place) => ["name", "text"].includes(kind) &&
            rows.some((row) => cellText(row.cells[place])));
    return columns.flatMap(([heading, key, kind], place) => {
        const text = (row) => cellText(row.cells[place], kind);
        const longest = rows.reduce((most, row) => Math.max(most, text(row).length), 0);
        const isWords = kind === "text" || kind === "name";
        function show(row, isSorted) {
            if (kind !== "name" && place !== branching)
                return drawCell(row.cells[place], key, kind);
            const name = drawName(row.cells[place], row, key, isSorted);
            return place === branching && !isSorted ? drawBranch(row, name)
                : element("span", "name", name);
        }

        // A first heading in capitals is the text report's title for the list.
        return longest === 0 ? [] : {
            title: kind === "id" ? "#" : capitalize(place > 0 || /[a-z]/.test(heading)
                ? heading : key), key, show,
            kind: !isWords ? "" : key === "via" ? "text dim clip" : kind === "name" ? "wide"
                : longest > LONG_TEXT ? "wide wrap" : "text",
            isMinor: MINOR_KEYS.includes(key),
            value: isWords ? text : (row) => row.cells[place][1],
        };
    });
}

// `choosing` is for table(). A folded tree starts open along its first branch.
export function listTable(list, choosing) {
    const above = [];
    list.rows.forEach((row, place) => {
        above[row.depth] = Object.assign(row, { place, parent: above[row.depth - 1],
            isOpen: !list.is_folded || row.depth === place });
        if (row.parent)
            row.parent.hasChildren = true;
    });
    const last = list.rows.at(-1), rest = last.is_aside && last.depth === 0 && last;
    return table(columnsOf(list), list.rows.filter((row) => row !== rest), { rest, ...choosing });
}

// What the site's card shows for a row. In the list of sites, each column is a metric.
function showRow(detail, list, row, column) {
    const metric = list.key === "sites" &&
        data.metrics.find(({ key }) => key === column?.key)?.name;
    const momentOf = (key) => course().moments.findLast(({ timeNs }, place) => place === 0 ||
        timeNs <= row.cells[list.columns.findIndex(([, one]) => one === key)][1]);
    detail.panel.hidden = !row.site && !row.source;
    detail.show(sitesById.get(row.site),
        metric || LIST_METRICS[list.key] || LIST_METRICS[list.section] || data.metric,
        { source: row.source, moments: list.key === "growing"
            ? draggedMoments(momentOf("from_ns"), momentOf("to_ns")) : [] });
}

// A row that has parts of its own shows them below its list. One with a site or a source shows that
// in the card, and the address keeps it as "PLACE TITLE" under the name of the tab.
function drawList(list, detail, leadsTab) {
    const below = element("div", "parts"), name = list.key ?? list.title, rowKey = `in-${list.tab}`;
    const inside = (row) => partsOf(list.tab, [list.title, row.place, ...list.within]);
    const hasInside = data.parts.some((part) => part.within[0] === list.title);
    const hasDetail = list.rows.some((row) => row.site || row.source);
    function onChoose(row, isByReader, column) {
        if (isByReader) {
            remember(hasInside ? { [name]: row.place, [rowKey]: "" } : { site: row.site || "",
                [rowKey]: list.key === "sites" ? "" : `${row.place} ${list.title}` });
            for (const line of detail.panel.parentElement.querySelectorAll(".of-sites tbody tr"))
                line.ariaCurrent = false;
        }
        showRow(detail, list, row, column);
        if (hasInside)
            fill(below, drawParts(inside(row), detail));
    }

    const siteId = Number(recall("site") ?? data.chosen_site);
    const chosen = hasInside ? list.rows[Number(recall(name))]
        : list.rows.find((_, place) => recall(rowKey) === `${place} ${list.title}`) ??
            (leadsTab && list.rows[0].site && !recall(rowKey)
                ? list.rows.find((row) => row.site === siteId) : null);
    const listed = list.rows.filter((row) => !row.is_aside).length;
    const note = listed < list.count &&
        `the top ${formatCount(listed)} of ${formatCount(list.count)} (--top 0 lists all)`;
    const made = card(list.title, note,
        listTable(list, { name, ...(hasInside || hasDetail) && { onChoose, chosen } }));
    made.classList.add(hasInside ? "leading" : "of-sites");
    return [made, hasInside && below];
}

function drawParts(parts, detail) {
    return parts.map((part, place) => part.kind === "list"
        ? drawList(part, detail, place === 0 && part.within.length === 0)
        : element("p", "notice", part.title, part.text.trim()));
}

export function partsTab(panel, tab) {
    // The list of sites is written last, as it has each site that another part names.
    const parts = partsOf(tab).sort((a, b) => (b.section === "sites") - (a.section === "sites"));
    const detail = siteDetail();
    detail.panel.hidden = true;
    fill(panel, element("div", "with-site",
        element("div", "parts", drawParts(parts, detail)), detail.panel));
    panel.querySelector("[aria-current=true]:not(:first-child)")
        ?.scrollIntoView({ block: "nearest" });
    return {};
}
