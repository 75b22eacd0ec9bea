// A site's name, and the card that shows all about one site.
import { colourOf, course, decodeHolder, heldAt } from "./course.js";
import { data, metricNamed, sum, valueOf } from "./data.js";
import { dim, element, emptyNote, fill, pairs, swatch } from "./dom.js";
import { formatChange, formatMetric, formatPlace, formatShare, heapBytes } from "./format.js";
import { plural } from "./format.js";
import { nameLine } from "./names.js";
import { cellText, partsOf } from "./parts.js";

const SHOWN_STACKS = 5, SHOWN_LIBRARY_FRAMES = 1;

export function siteName(site, hasColour) {
    return nameLine({ before: hasColour && swatch(colourOf(site)), name: site.function,
        place: formatPlace(site.file, site.line), note: site.caller && ` < ${site.caller}` });
}

function drawSource({ line, lines: source, first_line: firstLine }) {
    const indent = Math.min(...source.map((text) => text.search(/\S/)).filter((n) => n >= 0));
    return source.length > 0 && element("div", "source code", source.map((text, place) =>
        element("div", firstLine + place === line ? "here" : {},
            dim(firstLine + place), text.slice(indent))));
}

// The library's frames inside the site are many, and only the outermost says much.
function drawFrames(stack) {
    const frames = stack.frames.map((number) => data.frames[number]);
    const firstOwn = frames.findIndex(([, , , own]) => own);
    const lines = frames.map(([name, file, line, own]) =>
        element("div", own || firstOwn < 0 ? {} : "dim",
            nameLine({ name, place: formatPlace(file, line) })));
    const inner = firstOwn - SHOWN_LIBRARY_FRAMES;
    if (inner > 1) {
        const hidden = lines.splice(0, inner), fold = element("div", {},
            element("button", { class: "link", onclick: () => fold.replaceWith(...hidden) },
                plural(inner, "more library frame")));
        lines.unshift(fold);
    }
    return [lines, stack.depth > frames.length &&
        element("div", "dim", `… ${plural(stack.depth - frames.length, "outer frame")}`)];
}

// Those that have a `value(stack)`, the highest first, or for a fall the lowest.
function drawStacks(site, heading, value, total, format) {
    const stacks = site.detail.stacks.filter(value)
        .sort((a, b) => (total < 0 ? -1 : 1) * (value(b) - value(a))).slice(0, SHOWN_STACKS);
    const rest = total - sum(stacks.map(value));
    const isShare = (part) => part / total > 0 && part / total <= 1;
    return [
        element("h3", {}, heading),
        stacks.map((stack, place) => element("details", { class: "stack", open: place === 0 },
            element("summary", {}, format(value(stack)), isShare(value(stack)) &&
                dim(` · ${formatShare(Math.abs(value(stack)), Math.abs(total))} of the site`)),
            stack.depth > 0 ? drawFrames(stack) : element("div", "dim", "No frames are known."))),
        rest !== 0 && element("p", "dim", `${format(rest)} in other stacks`),
    ];
}

function stacksByMetric(site, wanted) {
    const hasStacks = (one) => site.detail.stacks.some((stack) => valueOf(stack, one.name) > 0);
    const metric = [metricNamed(wanted), ...data.metrics].filter(Boolean).find(hasStacks);
    return metric && drawStacks(site,
        [plural(site.detail.stack_counts[metric.name], "stack"),
            dim(` · ${metric.title.toLowerCase()}`)],
        (stack) => valueOf(stack, metric.name), valueOf(site, metric.name),
        (value) => formatMetric(metric, value));
}

// At one moment, or by their change between two. Only the timeline's sites have any.
function stacksByTime(site, [from, to]) {
    const holder = from && course().holders.find((one) => one.site === site);
    const value = (one) => to ? heldAt(one, to) - heldAt(one, from) : heldAt(one, from);
    return holder && drawStacks(site,
        ["Stacks", dim(to ? " · net change in this time" : " · at this moment")],
        (stack) => stack.tracks ? value((stack.holder ??= decodeHolder(stack)))
            : stack.is_sole ? value(holder) : 0,
        value(holder), to ? (change) => formatChange(change, heapBytes) : heapBytes);
}

// The site's rows in the other lists of the Sites tab, such as growth and waste.
function drawFindings(site) {
    const lists = partsOf("Sites").filter((part) => part.rows && part.section !== "sites");
    return lists.map(({ title, columns, rows }) => rows.filter((row) => row.site === site.id)
        .slice(0, 1).map(({ cells }) => element("p", "finding clip", `${title}: `,
            columns.flatMap(([heading, , kind], place) => kind === "text" ? cellText(cells[place])
                : kind === "figure" ? `${heading} ${cellText(cells[place])}` : []).join(" · "))));
}

function describeSite(site, metricName, moments) {
    const figures = data.metrics.filter((metric) => valueOf(site, metric.name) > 0 &&
        (metric.name !== "copies" || ["copied", "copies"].includes(metricName)))
        .map((one) => [one.title, formatMetric(one, valueOf(site, one.name))]);
    return [
        element("div", "bar",
            element("h2", "clip",
                nameLine({ before: swatch(colourOf(site)), name: site.function })),
            dim(formatPlace(site.file || site.module, site.line))),
        element("div", "scroll", pairs(figures), drawFindings(site), drawSource(site.detail.source),
            stacksByTime(site, moments) ?? stacksByMetric(site, metricName)),
    ];
}

// A card for the chosen site, and the function that shows one in it. Its stacks are those of the
// `moments`, or else of the metric. A row's own `source` comes first, and needs no site.
export function siteDetail() {
    const panel = element("section", "card detail", emptyNote("No site is chosen."));
    function show(site, metricName, { moments = [], source } = {}) {
        fill(panel,
            source && element("div", "declared",
                element("h2", {}, formatPlace(source.file, source.line)),
                drawSource(source) || dim("The source file was not found.")),
            site && describeSite(site, metricName, moments));
    }
    return { panel, show };
}
