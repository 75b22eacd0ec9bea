// The first tab: the timeline, the sites of the whole run or of the chosen time, and one site.
import { recall, remember } from "./address.js";
import { course, heldAt } from "./course.js";
import { data, metricNamed, rankBy, sitesById, sum, valueOf } from "./data.js";
import { card, dim, element, emptyNote, fill, menu, spacer } from "./dom.js";
import { formatChange, formatMetric, formatShare, heapBytes } from "./format.js";
import { listTable } from "./parts.js";
import { siteDetail, siteName } from "./site.js";
import { meter, minor, numberColumn, table } from "./table.js";
import { describeSpike, nameMoment, timelineCard } from "./timeline.js";

const FEWEST_FALLS = 3;
const NET_CHANGE_NOTE = "The heap at one time less the heap at the other, so frees of older " +
    "blocks count. --from and --to give only the blocks allocated in between.";

// For rows that have a `site`, which is an id, and for a last row without one.
const SITE_COLUMNS = [
    { title: "#", value: ({ site }) => site, show: ({ site }) => dim(site) },
    { title: "Site", kind: "wide", value: ({ site }) => sitesById.get(site).function,
        show: ({ site }) => site ? siteName(sitesById.get(site), true) : "other sites" },
];

// The first of some ranked rows, and the row of --site wherever it ranks.
function topRows(rows, most = data.top) {
    return rows.filter(({ site }, place) => place < most || site === data.chosen_site);
}

export function metricMenu(metrics, chosen, onChoose) {
    return menu("Metric", metrics.map(({ name, title }) => [name, title]), chosen, onChoose);
}

export function changeCell(change, format) {
    return element("span", change > 0 ? "worse" : change < 0 ? "better" : "dim",
        formatChange(change, format));
}

function momentTable(moment, choosing) {
    const { bytes } = moment;
    if (bytes === 0)
        return emptyNote("The heap was empty.");
    const value = (row) => row.value;
    const all = course().holders.map((one) => ({ site: one.site.id, value: heldAt(one, moment) }));
    const rows = topRows(rankBy(all, value));
    const restBytes = bytes - sum(rows.map(value));
    return table([...SITE_COLUMNS, numberColumn("Bytes", value, heapBytes),
        numberColumn("Share", value, (part) => [formatShare(part, bytes), meter(part / bytes)]),
    ], rows, { rest: restBytes > 0 && { value: restBytes }, ...choosing(rows) });
}

// What grew most, and then what fell most. No fall, however large, takes the row of a rise.
function growthTable(from, to, choosing) {
    const change = (row) => row.after - row.before;
    const all = course().holders.map((one) =>
        ({ site: one.site.id, before: heldAt(one, from), after: heldAt(one, to) }));
    const rises = topRows(rankBy(all, change));
    const falls = topRows(rankBy(all, (row) => -change(row)),
        Math.max(FEWEST_FALLS, data.top - rises.length));
    const rows = [...rises, ...falls];
    const rest = { before: from.bytes - sum(rows.map((row) => row.before)),
        after: to.bytes - sum(rows.map((row) => row.after)) };
    if (rows.length === 0 && rest.before === rest.after)
        return emptyNote("Nothing changed.");
    return table([
        ...SITE_COLUMNS,
        minor(numberColumn("Before", (row) => row.before, heapBytes)),
        numberColumn("After", (row) => row.after, heapBytes),
        numberColumn("Change", change, (bytes) => changeCell(bytes, heapBytes)),
    ], rows, { rest: rest.before + rest.after > 0 && rest, ...choosing(rows) });
}

function explainNothing() {
    return data.recorded_ns === 0 ? "Recording was stopped throughout this run."
        : data.is_filtered ? "No allocation passes the filters."
            : data.sample_bytes > 0 ? "No allocation was sampled. Try a smaller HEAPPROF_SAMPLE."
                : "The program allocated nothing on the heap while it was recorded.";
}

export function overviewTab(panel) {
    if (data.sites.length === 0 && data.totals.peak_bytes === 0) {
        fill(panel, card("Heap over time", "", emptyNote(explainNothing())));
        return {};
    }
    const list = element("section", { class: "card", id: "top-sites" }), detail = siteDetail();
    const timeline = timelineCard(drawList);
    let metricName = metricNamed(recall("metric"))?.name ?? data.metric;
    let chosenSite = sitesById.get(Number(recall("site") ?? data.chosen_site));

    // A site that the reader chose is remembered, even while a list lacks it. A default is not.
    // For the whole run it then shows with no row marked, and for a time the first row shows.
    const choosing = (...moments) => (rows) => ({
        name: "top-sites",
        chosen: rows.find(({ site }) => site === chosenSite?.id) ??
            (chosenSite && moments.length === 0 ? null : undefined),
        onChoose: ({ site }, isByReader) => {
            detail.show(sitesById.get(site), metricName, { moments });
            if (isByReader)
                remember({ site: (chosenSite = sitesById.get(site)).id });
        },
    });

    const select = metricMenu(data.metrics, metricName, (name) => {
        [metricName, chosenSite] = [name, undefined];
        remember({ metric: name, site: "" });
        drawList();
        select.focus();
    });
    const back = element("button", { onclick: timeline.clear, title: "Escape" }, "Whole run");

    function describeList(from, to) {
        const metric = metricNamed(metricName);
        if (to)
            return [`Net change from ${nameMoment(from)} to ${nameMoment(to)}`,
                changeCell(to.bytes - from.bytes, heapBytes),
                growthTable(from, to, choosing(from, to)), NET_CHANGE_NOTE];
        if (from)
            return [`Heap at ${nameMoment(from)}`, heapBytes(from.bytes),
                momentTable(from, choosing(from)), describeSpike(from)];
        if (chosenSite)
            detail.show(chosenSite, metricName);
        const ranking = data.parts.find((part) => part.tab === null && part.section === metricName);
        return [`Top sites: ${metric.title.toLowerCase()}`,
            formatMetric(metric, valueOf(data.totals, metricName)),
            ranking ? listTable(ranking, choosing()(ranking.rows)) : emptyNote("Nothing.")];
    }

    function drawList(from, to) {
        const hadFocus = list.contains(document.activeElement);
        const [title, total, content, note] = describeList(from, to);
        fill(list,
            element("div", "bar", element("h2", "clip", title), element("span", "dim sum", total),
                spacer(), from ? back : select),
            element("div", "scroll", content), note && element("p", "footnote", note));
        const row = list.querySelector("[aria-current=true]");
        if (hadFocus)
            (row ?? timeline.area).focus();
        if (row?.previousSibling)
            row.scrollIntoView({ block: "nearest" });
    }

    fill(panel, timeline.card, element("div", "split", list, detail.panel));
    timeline.restore();
    return { escape: timeline.clear };
}
