// The timeline's card: pointing at a moment, and choosing a moment or a range.
import { recall, remember } from "./address.js";
import { clickedMoment, colourOf, course, draggedMoments, heldAt, packLanes } from "./course.js";
import { data, rankBy, valueOf } from "./data.js";
import { dim, element, fill, hideTooltip, shape, showTooltip, spacer, swatch } from "./dom.js";
import { formatBytes, formatCount, formatDuration, formatInstant, heapBytes } from "./format.js";
import { plural } from "./format.js";
import { nameLine } from "./names.js";
import { LANE_HEIGHT, chartFrame, drawChart, rssHasOwnAxis } from "./timeline_chart.js";
import { verticalLine } from "./timeline_chart.js";

const MOST_LANES = 5, LEAST_CHART_HEIGHT = 130, DRAG_PIXELS = 4, TOOLTIP_SITES = 6;

// "12.5 ms", as --at takes it, wherever --at gives this heap.
export function nameMoment({ timeNs, isBrief, isPeak }) {
    return isPeak ? "the peak"
        : isBrief ? `about ${formatDuration(timeNs)}` : formatInstant(timeNs);
}

// Describes the brief spike next to a clicked moment, if it is over 5% higher.
export function describeSpike(moment) {
    const { spike, bytes } = moment, extra = (one) => heldAt(one, spike) - heldAt(one, moment);
    const [cause] = rankBy(course().holders, extra);
    return spike.bytes > 1.05 * bytes && `Briefly ${heapBytes(spike.bytes)} near here` +
        (cause ? `, with ${heapBytes(extra(cause))} more in ${cause.site.function}` : "");
}

function describeMoment(moment, lanes) {
    const { step, timeNs, bytes } = moment, held = (holder) => heldAt(holder, moment);
    const row = (label, figure) => element("div", "row", label, element("span", {}, figure));
    const open = lanes.flat().filter(({ periods }) =>
        periods.some(([start, end]) => start <= timeNs && timeNs <= end));
    const rss = course().rss[step];
    return [
        row(element("b", {}, nameMoment(moment)), element("b", {}, heapBytes(bytes))),
        rankBy(course().holders, held).slice(0, TOOLTIP_SITES).map((holder) => row(
            nameLine({ before: swatch(colourOf(holder.site)), name: holder.site.function,
                place: holder.site.line > 0 ? `:${holder.site.line}` : "" }),
            heapBytes(held(holder)))),
        element("div", "dim clip", describeSpike(moment)),
        rss > 0 && row(dim("RSS"), dim(formatBytes(rss))),
        open.map(({ path }) => element("div", "dim clip", `in ${path}`)),
    ];
}

function describeChart(hiddenLanes) {
    const { marks, mark_count: markCount } = data.timeline;
    return [
        data.events_from_ns > data.from_ns &&
            `Events before ${formatDuration(data.events_from_ns)} gave way to the size bound: ` +
            "that part shows snapshots, and no spans",
        marks.length < markCount && `${marks.length} of ${formatCount(markCount)} marks`,
        hiddenLanes > 0 && `${plural(hiddenLanes, "span")} not drawn`,
        "Click for the heap at a moment, drag for the net change",
    ].filter(Boolean).join(" · ");
}

// The table of the peak serves as the legend. This adds keys for large bands that it lacks.
function unlistedKeys() {
    const isUnlisted = (site) => site.id > data.top || valueOf(site, "peak") === 0;
    return course().bands
        .filter(({ site, bytes }) =>
            isUnlisted(site) && Math.max(...bytes) > data.totals.peak_bytes / 10)
        .slice(0, 3)
        .map(({ site }) => element("span", "key clip", swatch(colourOf(site)), site.function));
}

// `onChoose(from, to)` gets two moments, one, or none. Returns the card, how to clear the choice,
// and how to bring back the one in the address.
export function timelineCard(onChoose) {
    const { moments, rss } = course(), note = element("span", "dim clip");
    const picture = shape("svg"), choice = shape("g"), pointer = shape("g");
    let frame, lanes, anchor = null, cursor = null, press = null;

    function chosenMoments() {
        const [from, to] = [anchor, cursor].sort((a, b) => a - b).map((place) => moments[place]);
        return cursor === null ? [] : from === to ? [clickedMoment(from)]
            : draggedMoments(from, to);
    }

    function drawChoice() {
        const [start, end] = frame ? chosenMoments().map(({ timeNs }) => frame.x(timeNs)) : [];
        fill(choice, end !== undefined
            ? shape("rect", { class: "range", x: start, y: frame.top,
                width: Math.max(1, end - start), height: frame.bottom - frame.top })
            : start !== undefined && verticalLine(frame, start, "cursor"));
    }

    function choose(newAnchor, newCursor) {
        [anchor, cursor] = [newAnchor, newCursor];
        drawChoice();
        onChoose(...chosenMoments());
    }

    function rememberChoice(isStep) {
        remember({ time: cursor === null ? "" : `${anchor}-${cursor}` }, isStep);
    }

    function restore() {
        const places = /^(\d+)-(\d+)$/.exec(recall("time"))?.slice(1).map(Number);
        choose(...places?.every((place) => place < moments.length) ? places : [null, null]);
    }

    function clear() {
        choose(null, null);
        rememberChoice(true);
    }

    function placeAt(event) {
        const x = event.clientX - picture.getBoundingClientRect().left;
        const distances = moments.map(({ timeNs }) => Math.abs(frame.x(timeNs) - x));
        return distances.indexOf(Math.min(...distances));
    }

    // A press chooses nothing yet, since a finger may go on to scroll the page.
    function onpointerdown(event) {
        if (event.button !== 0)
            return;
        area.setPointerCapture(event.pointerId);
        press = { x: event.clientX, place: placeAt(event) };
    }

    function onpointerup() {
        if (press && !press.isDrag)
            choose(press.place, press.place);
        rememberChoice(true);
    }

    function onpointermove(event) {
        const place = placeAt(event);
        if (press && (press.isDrag ||= Math.abs(event.clientX - press.x) > DRAG_PIXELS) &&
            (press.place !== anchor || place !== cursor))
            choose(press.place, place);
        const moment = clickedMoment(moments[place]);
        fill(pointer, verticalLine(frame, frame.x(moment.timeNs), "hover"));
        showTooltip(event, describeMoment(moment, lanes));
    }

    function onkeydown(event) {
        const last = moments.length - 1, sizes = moments.map(({ bytes }) => bytes);
        const from = cursor ?? sizes.indexOf(Math.max(...sizes));
        const to = { ArrowLeft: from - 1, ArrowRight: from + 1, PageUp: from - 20,
            PageDown: from + 20, Home: 0, End: last }[event.key];
        if (to === undefined)
            return;
        event.preventDefault();
        const place = Math.min(last, Math.max(0, to)), isFirst = cursor === null;
        choose(event.shiftKey ? anchor ?? from : place, place);
        rememberChoice(isFirst);
    }

    const area = element("div", {
        id: "timeline", tabindex: 0, role: "application", onpointerdown, onpointermove, onkeydown,
        "aria-label": "Heap over time. Arrow keys choose a moment, and with Shift a range.",
        onpointerup, onpointercancel: restore, onlostpointercapture: () => (press = null),
        onpointerleave: () => {
            fill(pointer);
            hideTooltip();
        },
    }, picture);
    new ResizeObserver(() => {
        if (area.clientWidth === 0)
            return;
        const room = Math.floor((area.clientHeight - LEAST_CHART_HEIGHT) / LANE_HEIGHT);
        const packed = packLanes(Math.min(MOST_LANES, Math.max(1, room)));
        lanes = packed.lanes;
        fill(note, (note.title = describeChart(packed.hiddenCount)));
        frame = chartFrame(area.clientWidth, area.clientHeight, lanes.length);
        fill(picture, drawChart(frame, lanes), choice, pointer);
        drawChoice();
    }).observe(area);

    return {
        clear, restore, area,
        card: element("section", "card",
            element("div", "bar", element("h2", {}, "Heap over time, by site"),
                note, spacer(), unlistedKeys(),
                rss.some(Boolean) &&
                    element("span", "key rss", rssHasOwnAxis() ? "RSS, right axis" : "RSS")),
            area),
    };
}
