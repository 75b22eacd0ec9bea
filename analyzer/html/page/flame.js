// The flame graph's tab. Only the boxes that are wide enough to see become elements.
import { recall, remember } from "./address.js";
import { data, metricNamed, rankBy, sitesById } from "./data.js";
import { dim, element, emptyNote, fill, hideTooltip, showTooltip, spacer } from "./dom.js";
import { decodeTotals, totalsCard } from "./flame_totals.js";
import { boxColour, boxesInView, decodeFlame, decodeHiding, searchFlame } from "./flame_tree.js";
import { boxAtPlace, placeOf } from "./flame_tree.js";
import { formatChange, formatCount, formatMetric, formatShare, plural } from "./format.js";
import { functionName, nameLine } from "./names.js";
import { metricMenu } from "./overview.js";
import { siteName } from "./site.js";
import { matchBounds, nameMatcher } from "./svg/search.js";

const BOX_ROW = 19, NAMED_SHARE = 1 / 45, LONG_TRUNK_ROWS = 12;

function flameLegend() {
    const keys = data.diff ? { more3: "more", less3: "less", plain: "unchanged" }
        : { own2: "your code", library2: "libraries", merged: "merged" };
    return Object.entries({ ...keys, holds: "holds a match" }).map(([colour, text]) =>
        element("span", colour === "holds" ? "key of-search" : "key",
            element("span", `swatch ${colour}`), text));
}

function describeBox(box, root, metric) {
    const format = (value) => formatMetric(metric, value);
    const amount = format(box.value) + (metric.unit === "bytes" ? "" : ` ${metric.unit}`);
    if (data.diff)
        return `${amount}, ` + (box.value === box.before ? "unchanged"
            : `${formatChange(box.value - box.before, format)} from ${format(box.before)}`);
    return `${amount}, ${formatShare(box.value, root.value)} of all` +
        (box.self > 0 && box.self < box.value ? `, ${format(box.self)} in itself` : "");
}

function drawBox(box, target) {
    const isAbove = box.depth < target.depth, share = isAbove ? 1 : box.width / target.width;
    const left = isAbove ? 0 : (box.start - target.start) / target.width;
    return element("div", {
        class: boxColour(box) + (isAbove ? " above" : "") +
            (box.matches ? " match" : box.hidesMatch && !isAbove ? " holds" : ""),
        style: `left:${100 * left}%;width:${100 * share}%;top:${box.depth * BOX_ROW}px`,
    }, share >= NAMED_SHARE && element("span", {}, functionName(box.name)));
}

// One function has an exact total. Several may have only bounds, as they can share stacks.
function describeSearch(found, bounds, functions, metric, whole) {
    if (found.length === 0)
        return functions.rows.length < functions.count
            ? `none of the top ${formatCount(functions.rows.length)} functions` : "no match";
    const between = (format) => [...new Set(bounds.map(format))].join(" to ");
    return `${between((value) => formatMetric(metric, value))} in ` +
        `${plural(found.length, "function")}, ${between((value) => formatShare(value, whole))}`;
}

export function flameTab(panel) {
    const metrics = data.metrics.filter(({ name }) => name in data.flames);
    let metric = metrics.find(({ name }) => name === recall("flame-metric")) ??
        metricNamed(data.metric);
    let inverted = recall("inverted") !== null;
    let boxes, hiding, functions, modules, target, current, shown = [];
    const status = element("span", { class: "clip grow", "aria-live": "polite" });
    const found = element("span", { id: "flame-found", class: "dim clip", "aria-live": "polite" });
    const nothing = emptyNote("Nothing to draw for this metric.");
    const boxAt = (event) => shown[[...graph.children].indexOf(event.target)];

    function point(box) {
        graph.querySelector(".current")?.classList.remove("current");
        graph.children[shown.indexOf((current = box))]?.classList.add("current");
        fill(status, nameLine({ name: box.name, place: describeBox(box, boxes[0], metric) }));
    }

    function zoom(box) {
        target = box;
        shown = box.width > 0 ? boxesInView(box) : [];
        fill(graph, shown.map((one) => drawBox(one, target)));
        graph.style.height = `${Math.max(0, ...shown.map(({ depth }) => depth + 1)) * BOX_ROW}px`;
        nothing.hidden = box.width > 0;
        if (box === boxes[0] && document.activeElement === reset)
            graph.focus({ preventScroll: true });
        reset.hidden = box === boxes[0];
        point(shown.find(({ depth }) => depth === box.depth) ?? box);
    }

    function chooseZoom(box) {
        remember({ zoom: box === boxes[0] ? "" : placeOf(box, boxes) }, true);
        zoom(box);
    }

    function search(box = target) {
        const text = field.value.trim(), isWanted = nameMatcher(text), whole = boxes[0].value;
        const matching = functions.rows.filter(({ name }) => isWanted(name));
        const hidden = new Set(hiding.filter((_, place) => place < functions.rows.length &&
            isWanted(functions.rows[place].name)).flat());
        const bounds = matchBounds(matching, ...searchFlame(boxes, isWanted, hidden));
        panel.classList.toggle("searching", text !== "");
        fill(found, text && describeSearch(matching, bounds, functions, metric, whole));
        totals.show({ metric, whole, modules,
            functions: text ? { count: matching.length, rows: matching } : functions });
        remember({ search: text });
        zoom(box);
    }

    function oninput() {
        search();
        const [widest] = rankBy(shown, (box) =>
            box.matches ? boxes[0].width + box.width : box.hidesMatch ? box.width : 0);
        graph.children[shown.indexOf(widest)]?.scrollIntoView({ block: "nearest" });
    }

    function load() {
        const stored = data.flames[metric.name], view = stored[inverted ? "inverted" : "upright"];
        boxes = decodeFlame(view.boxes);
        hiding = decodeHiding(view.hiding, boxes);
        [functions, modules] = [stored.functions, stored.modules].map(decodeTotals);
        invert.setAttribute("aria-pressed", inverted);
        search(boxAtPlace(recall("zoom"), boxes));
        // A runtime's start-up frames can fill the window before the graph first branches.
        const trunk = shown.filter(({ width }) => width > 0.95 * boxes[0].width).length;
        const isLong = trunk > LONG_TRUNK_ROWS && shown.length > trunk;
        graph.parentElement.scrollTop = isLong ? (trunk - 3) * BOX_ROW : 0;
    }

    function onkeydown(event) {
        const row = shown.filter(({ depth }) => depth === current.depth), at = row.indexOf(current);
        const moves = { ArrowUp: current.parent,
            ArrowDown: shown.find(({ parent }) => parent === current),
            ArrowLeft: row[at - 1], ArrowRight: row[at + 1], Enter: current };
        if (!(event.key in moves))
            return;
        event.preventDefault();
        if (shown.includes(moves[event.key]))
            (event.key === "Enter" ? chooseZoom : point)(moves[event.key]);
        graph.querySelector(".current")?.scrollIntoView({ block: "nearest" });
    }

    function onpointermove(event) {
        const box = boxAt(event);
        if (box)
            showTooltip(event, element("div", "code", box.name),
                dim(describeBox(box, boxes[0], metric)));
        else
            hideTooltip();
    }

    const graph = element("div", {
        id: "flame", tabindex: 0, role: "application", onkeydown, onpointermove,
        "aria-label": "Flame graph. Arrow keys move, Enter zooms and Escape resets.",
        onpointerleave: hideTooltip,
        onclick: (event) => boxAt(event) && chooseZoom(boxAt(event)),
    });
    const field = element("input", { id: "flame-search", type: "search", oninput,
        placeholder: "Search functions  /", "aria-label": "Search functions",
        value: recall("search") ?? "" });
    const totals = totalsCard((name) => {
        field.value = `"${name}"`;
        oninput();
        field.focus();
    });
    const reset = element("button", { onclick: () => chooseZoom(boxes[0]) }, "Reset zoom");
    const invert = element("button", {
        title: "Put the functions that allocate at the top, with their callers below",
        onclick: () => {
            inverted = !inverted;
            remember({ inverted: inverted ? "yes" : "", zoom: "" });
            load();
        },
    }, "Inverted");
    const select = metricMenu(metrics, metric.name, (name) => {
        metric = metricNamed(name);
        remember({ "flame-metric": name, zoom: "" });
        load();
    });

    const site = sitesById.get(data.chosen_site);
    fill(panel,
        site && element("div", { class: "notice line", id: "flame-site" },
            element("b", {}, `Only site ${site.id}:\u2002`), siteName(site)),
        element("div", "split narrow",
            element("section", "card",
                element("div", "bar tools", select, invert, reset, spacer(), found, field),
                element("div", "scroll", graph, nothing),
                element("div", { class: "bar", id: "flame-status" }, status, flameLegend())),
            totals.card));
    load();
    return {
        escape: () => {
            field.value = "";
            if (document.activeElement.closest("#flame-totals table"))
                graph.focus({ preventScroll: true });
            chooseZoom(boxes[0]);
            search();
        },
    };
}
