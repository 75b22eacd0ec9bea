// A site's name, and the card that shows all about one site.
import { colourOf } from "./course.js";
import { data, metricNamed, rankBy, valueOf } from "./data.js";
import { dim, element, emptyNote, fill, pairs, swatch } from "./dom.js";
import { formatMetric, formatPlace, formatShare, plural } from "./format.js";
import { nameLine } from "./names.js";
import { cellText, partsOf } from "./parts.js";

const SHOWN_STACKS = 5, SHOWN_LIBRARY_FRAMES = 1;

export function siteName(site, hasColour) {
    return nameLine({ before: hasColour && swatch(colourOf(site)), name: site.function,
        place: formatPlace(site.file, site.line), note: site.caller && ` < ${site.caller}` });
}

function drawSource({ line, detail: { source, first_line: firstLine } }) {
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

function drawStacks(site, wanted) {
    const hasStacks = (one) => site.detail.stacks.some((stack) => valueOf(stack, one.name) > 0);
    const metric = [wanted, ...data.metrics].find(hasStacks);
    if (!metric)
        return false;
    const stacks = rankBy(site.detail.stacks, (stack) => valueOf(stack, metric.name))
        .slice(0, SHOWN_STACKS);
    const total = valueOf(site, metric.name), count = site.detail.stack_counts[metric.name];
    return [
        element("h3", {}, plural(count, "stack"), dim(` · ${metric.title.toLowerCase()}`,
            count > stacks.length && `, ${stacks.length} shown`)),
        stacks.map((stack, place) => element("details", { class: "stack", open: place === 0 },
            element("summary", {}, formatMetric(metric, valueOf(stack, metric.name)),
                dim(` · ${formatShare(valueOf(stack, metric.name), total)} of the site`)),
            stack.depth > 0 ? drawFrames(stack) : element("div", "dim", "No frames are known."))),
    ];
}

// The site's rows in the other lists of the Sites tab, such as growth and waste.
function drawFindings(site) {
    const lists = partsOf("Sites").filter((part) => part.rows && part.section !== "sites");
    return lists.map(({ title, columns, rows }) => rows.filter((row) => row.site === site.id)
        .slice(0, 1).map(({ cells }) => element("p", "finding clip", `${title}: `,
            columns.flatMap(([heading, , kind], place) => kind === "text" ? cellText(cells[place])
                : kind === "figure" ? `${heading} ${cellText(cells[place])}` : []).join(" · "))));
}

// A card for the chosen site, and the function that shows one in it.
export function siteDetail() {
    const panel = element("section", "card detail", emptyNote("No site is chosen."));
    function show(site, metricName) {
        const figures = data.metrics.filter((metric) => valueOf(site, metric.name) > 0 &&
            (metric.name !== "copies" || metricName === "copied"))
            .map((one) => [one.title, formatMetric(one, valueOf(site, one.name))]);
        fill(panel,
            element("div", "bar",
                element("h2", "clip",
                    nameLine({ before: swatch(colourOf(site)), name: site.function })),
                dim(formatPlace(site.file || site.module, site.line))),
            element("div", "scroll", pairs(figures), drawFindings(site),
                drawSource(site), drawStacks(site, metricNamed(metricName) ?? data.metrics[0])));
    }
    return { panel, show };
}
