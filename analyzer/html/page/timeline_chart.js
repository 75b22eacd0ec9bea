// Draws the timeline. It holds no state; timeline.js adds the pointer and the keyboard.
import { colourOf, course } from "./course.js";
import { data } from "./data.js";
import { shape } from "./dom.js";
import { formatDuration, heapBytes } from "./format.js";
import { lettersOf } from "./names.js";

export const LANE_HEIGHT = 15;
const AXIS_HEIGHT = 22, LABEL_LETTER = 6, FEW_MARKS = 12;

// An RSS far above the heap would flatten it, and so gets an axis of its own.
export function rssHasOwnAxis() {
    return data.totals.peak_rss_bytes > 2 * data.totals.peak_bytes;
}

function roundStep(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function byteTicks(highest, count) {
    const power = Math.max(0, Math.floor(Math.log2(highest) / 10)), unit = 1024 ** power;
    const step = Math.max(roundStep(highest / unit / count), 1 / unit);
    const name = power > 0 ? `${"KMGTPE"[power - 1]}iB` : "B";
    return Array.from({ length: Math.floor(highest / unit / step) + 1 }, (_, place) =>
        [place * step * unit, place > 0 ? `${Number((place * step).toFixed(3))} ${name}` : "0"]);
}

function timeTicks(fromNs, toNs, count) {
    const [unit, name] = [[3.6e12, "h"], [6e10, "min"], [1e9, "s"], [1e6, "ms"], [1e3, "µs"]]
        .find(([unitNs]) => toNs >= (unitNs > 1e9 ? 5 : 1) * unitNs) ?? [1, "ns"];
    const step = roundStep((toNs - fromNs) / unit / count), first = Math.ceil(fromNs / unit / step);
    return Array.from({ length: Math.floor(toNs / unit / step) - first + 1 }, (_, place) =>
        (first + place) * step).map((at) => [at * unit, `${Number(at.toFixed(6))} ${name}`]);
}

// Where things go in a chart of this size.
export function chartFrame(width, height, laneCount) {
    const { rss, highest, moments, fromNs } = course(), ownAxis = rssHasOwnAxis(), headroom = 1.06;
    const left = 62, right = width - (ownAxis ? 62 : 16), top = 14;
    const bottom = height - AXIS_HEIGHT - (laneCount > 0 ? laneCount * LANE_HEIGHT + 3 : 0);
    const toNs = Math.max(data.to_ns, fromNs + 1);
    const heapTop = headroom * Math.max(1, ...highest, ...moments.map(({ bytes }) => bytes),
        ...(ownAxis ? [] : rss)) * (ownAxis ? 1.15 : 1);
    const rssTop = ownAxis ? headroom * Math.max(1, ...rss) : heapTop;
    const scale = (most) => (bytes) => bottom - (bottom - top) * bytes / most;
    return {
        left, right, top, bottom, height, fromNs, toNs, heapTop, rssTop,
        x: (ns) => left + (right - left) * (Math.min(ns, toNs) - fromNs) / (toNs - fromNs),
        y: scale(heapTop),
        rssY: scale(rssTop),
    };
}

export function verticalLine(frame, x, className) {
    return shape("line", { class: className, x1: x, x2: x, y1: frame.top, y2: frame.bottom });
}

function drawAxes(frame) {
    const { left, right, top, bottom } = frame, rows = Math.max(2, (bottom - top) / 28);
    const label = (x, y, anchor, text) => shape("text", { x, y, "text-anchor": anchor }, text);
    return [
        byteTicks(frame.heapTop, rows).map(([bytes, text]) => [
            shape("line", { class: bytes > 0 ? "grid" : "axis", x1: left, x2: right,
                y1: frame.y(bytes), y2: frame.y(bytes) }),
            label(left - 8, frame.y(bytes) + 4, "end", text)]),
        rssHasOwnAxis() && byteTicks(frame.rssTop, rows).map(([bytes, text]) =>
            label(right + 8, frame.rssY(bytes) + 4, "start", text)),
        timeTicks(frame.fromNs, frame.toNs, Math.max(2, (right - left) / 80)).map(([ns, text]) =>
            label(frame.x(ns), frame.height - 7, frame.x(ns) > right - 9 ? "end" : "middle", text)),
    ];
}

function joinPoints(points) {
    return points.map(([x, y]) => `${x.toFixed(1)},${y.toFixed(1)}`).join(" ");
}

function drawBands(frame) {
    const { moments, bands } = course();
    const edge = (levels) => [
        ...moments.map(({ timeNs }, place) => [frame.x(timeNs), frame.y(levels[place])]),
        [frame.right, frame.y(levels.at(-1))]];
    let lower = moments.map(() => 0);
    const band = (upper, colour) => {
        const points = joinPoints([...edge(upper), ...edge(lower).reverse()]);
        lower = upper;
        return shape("polygon", { class: "band", points, style: `fill:${colour}` });
    };
    return [
        bands.map(({ site, bytes }) =>
            band(moments.map(({ step }, place) => lower[place] + bytes[step]), colourOf(site))),
        band(moments.map(({ bytes }) => bytes), "var(--rest)"),
    ];
}

function stepPoints(frame, levels, y) {
    return levels.map((bytes, step) =>
        [frame.x(data.from_ns + (step + 0.5) * data.timeline.step_ns), y(bytes)])
        .filter(([x]) => x >= frame.left);
}

function drawRss(frame) {
    const points = stepPoints(frame, course().rss, frame.rssY).filter(([, y]) => y < frame.bottom);
    return points.length > 0 && shape("polyline",
        { class: "rss", points: joinPoints([...points, [frame.right, points.at(-1)[1]]]) });
}

// Where the events are gone, the stored timeline still has the heights between the snapshots.
function drawLostEvents(frame) {
    if (data.events_from_ns <= frame.fromNs)
        return false;
    const end = frame.x(data.events_from_ns);
    const points = stepPoints(frame, course().highest, frame.y).filter(([x]) => x <= end);
    return [
        shape("polygon", { class: "highest",
            points: joinPoints([[frame.left, frame.bottom], ...points, [end, frame.bottom]]) }),
        verticalLine(frame, end, "mark"),
    ];
}

// Labels are placed in order of importance, and one that would cover another is left out.
function labelPlacer(frame) {
    const taken = [];
    return (x, y, text, className) => {
        const width = text.length * LABEL_LETTER;
        const isFree = (start) => start >= frame.left && start + width <= frame.right &&
            !taken.some((other) => Math.abs(other.y - y) < 12 && start < other.end + 6 &&
                other.start < start + width + 6);
        const start = [x + 7, x - 7 - width].find(isFree);
        if (start === undefined)
            return false;
        taken.push({ start, end: start + width, y });
        return shape("text", { class: `label ${className}`, x: start > x ? x + 7 : x - 7, y,
            "text-anchor": start > x ? "start" : "end" }, text);
    };
}

function drawPeakAndMarks(frame) {
    const place = labelPlacer(frame);
    const peak = course().moments.reduce((best, one) => one.bytes > best.bytes ? one : best);
    const [x, y] = [frame.x(peak.timeNs), frame.y(peak.bytes)];
    const word = data.files > 1 ? "Highest" : "Peak";
    const peakLabel = peak.bytes > 0 && [
        shape("circle", { class: "peak", cx: x, cy: y, r: 4.5 }),
        place(x, y - 6, `${word} ${heapBytes(peak.bytes)}`, "strong")];
    // Many full lines would hide the heap.
    const { marks } = data.timeline;
    const reach = marks.length > FEW_MARKS ? { ...frame, bottom: frame.top + 6 } : frame;
    return [
        data.events_from_ns > frame.fromNs &&
            place(frame.x(data.events_from_ns), frame.top - 3, "oldest event", "faint"),
        marks.map(({ name, time_ns: ns }) => shape("g", {},
            shape("title", {}, `${name} at ${formatDuration(ns)}`),
            verticalLine(reach, frame.x(ns), "mark"),
            place(frame.x(ns), frame.top - 3, shorten(name, 32), ""))),
        peakLabel,
    ];
}

function shorten(text, most) {
    const letters = lettersOf(text);
    return letters.length <= most ? text : letters.slice(0, most - 1).join("") + "…";
}

// A path is named once, on its longest period, or else beside it where the lane is free.
function drawLane(frame, spans, lane) {
    const y = frame.bottom + 4 + lane * LANE_HEIGHT;
    const extents = (span) => span.periods.map((period) => period.map(frame.x));
    return spans.map((span) => {
        const own = extents(span), others = spans.filter((one) => one !== span).flatMap(extents);
        const room = ([start]) =>
            Math.min(frame.right, ...others.map(([x]) => x).filter((x) => x > start)) - start;
        const worth = (extent) => Math.min(room(extent), span.name.length * LABEL_LETTER + 8);
        const best = own.reduce((a, b) => worth(b) > worth(a) ? b : a);
        const letters = Math.floor((room(best) - 6) / LABEL_LETTER);
        return shape("g", "lane",
            own.map(([start, end]) => shape("rect", { x: start, y, rx: 2, height: LANE_HEIGHT - 2,
                width: Math.max(1, end - start - 1) })),
            letters >= 3 && shape("text", { x: best[0] + 4, y: y + 10 },
                shorten(span.name, letters)));
    });
}

export function drawChart(frame, lanes) {
    return [
        drawAxes(frame), drawLostEvents(frame), drawBands(frame), drawRss(frame),
        drawPeakAndMarks(frame), lanes.map((spans, lane) => drawLane(frame, spans, lane)),
        lanes.length > 0 &&
            shape("text", { x: frame.left - 8, y: frame.bottom + 18, "text-anchor": "end" },
                "spans"),
    ];
}
