// The heap over time: its moments, the sites that get a band of colour, and the lanes of spans.
import { accumulate, data, rankBy, sitesById, valueOf } from "./data.js";
import { formatSpanPath } from "./names.js";

const BAND_COLOURS = ["#4878e0", "#ee7b4d", "#2fb38c", "#f2b134", "#9a6fdc", "#e0619a", "#45b5dc",
    "#8db843", "#b5835a", "#d9534f", "#2a8a94", "#c79be8"];
const PEAK_BANDS = 8, WIDEST_SPIKE_STEPS = 4;

// The tracks of query/heap_course.h: the chart draws the first, a click gives the second, and a
// drag goes between two moments of the third.
const SPIKE = 0, HIGH = 1, LOW = 2;
let decodedCourse;

// Starting up can be most of a short run, so the chart leaves out a long, empty beginning.
function findFirstStep(live, highest) {
    const { marks, spans, step_ns: stepNs } = data.timeline;
    const firstNs = Math.min(...marks.map((mark) => mark.time_ns),
        ...spans.map((span) => span.edges_ns[0] ?? Infinity));
    const first = Math.min(Math.floor((firstNs - data.from_ns) / stepNs),
        live.findIndex((bytes, step) => bytes > 0 || highest[step] > 0));
    return first > live.length / 10 ? first - 1 : 0;
}

// By step, a moment or else undefined.
function decodeTrack(stored, track) {
    const unknown = new Set(stored.unknown_steps), live = accumulate(stored.live_bytes);
    return accumulate(stored.times_ns).map((timeNs, step) =>
        unknown.has(step) ? undefined : { track, step, timeNs, bytes: live[step] });
}

// What a site or one of its stacks held, for heldAt.
export function decodeHolder(stored) {
    const tracks = [];
    for (const changes of stored.tracks)
        tracks.push(accumulate(changes).map((bytes, step) => bytes + (tracks.at(-1)?.[step] ?? 0)));
    return { site: sitesById.get(stored.site), tracks, bytes: tracks[SPIKE] };
}

function decodeCourse() {
    const stored = data.timeline, tracks = stored.tracks.map(decodeTrack);
    const holders = stored.holders.map(decodeHolder), highest = accumulate(stored.highest_bytes);
    const firstStep = findFirstStep(tracks[SPIKE].map((one) => one?.bytes ?? 0), highest);
    const moments = tracks[SPIKE].filter((one) => one?.step >= firstStep);

    // A site that is large at another time gets a band too, though it has no part in the peak.
    const ofPeak = rankBy(holders, ({ site }) => valueOf(site, "peak")).slice(0, PEAK_BANDS);
    const largest = rankBy(holders, ({ bytes }) => Math.max(...bytes));
    const bands = [...new Set([...ofPeak, ...largest])].slice(0, BAND_COLOURS.length);
    return { tracks, moments, holders, bands, highest, rss: accumulate(stored.rss_bytes),
        fromNs: data.from_ns + firstStep * stored.step_ns };
}

export function course() {
    return (decodedCourse ??= decodeCourse());
}

export function heldAt(holder, { track, step }) {
    return holder.tracks[track][step];
}

// What a click on a moment of the chart shows. --at cannot name an instant between two events that
// have the same time, so of those only the peak is shown, and without a time.
export function clickedMoment(spike) {
    const high = course().tracks[HIGH][spike.step];
    const isPeak = data.files === 1 && spike.bytes === data.totals.peak_bytes &&
        spike === course().moments.find(({ bytes }) => bytes === spike.bytes);
    return high && !(isPeak && high.bytes < spike.bytes) ? { ...high, spike }
        : { ...spike, spike, isBrief: true, isPeak };
}

// The step's lowest moment, or where the heap is lower close by on both sides, the higher of those.
// So an end of a drag leaves out scratch memory, but never crosses a lasting rise or fall.
function quietMoment(step, reach) {
    const lows = course().tracks[LOW].filter(Boolean);
    const distances = lows.map((one) => Math.abs(one.step - step));
    const at = distances.indexOf(Math.min(...distances));
    const lowest = (some) => some.reduce((best, one) => one.bytes < best.bytes ? one : best);
    if (at < 0)
        return undefined;
    const left = lowest(lows.slice(Math.max(0, at - reach), at + 1).reverse());
    const right = lowest(lows.slice(at, at + reach + 1));
    return left.bytes > right.bytes ? left : right;
}

// The two ends of a drag between two moments of the chart, or none.
export function draggedMoments(from, to) {
    const reach = Math.min(WIDEST_SPIKE_STEPS, Math.floor((to.step - from.step) / 4));
    return [from, to].map(({ step }) => quietMoment(step, reach)).filter(Boolean);
}

export function colourOf(site) {
    return BAND_COLOURS[course().bands.findIndex((band) => band.site === site)] ?? "var(--rest)";
}

// Gives each row of a span tree, which is in depth-first order, its `path` and its `parent`.
export function withPaths(spans) {
    const around = [];
    return spans.map((span) => {
        const parent = around[span.depth - 1];
        const path = formatSpanPath(parent ? [parent.path, span.name] : [span.name]);
        around[span.depth] = { ...span, parent, path };
        return around[span.depth];
    });
}

// Puts each span path in the first lane below its parent's where it covers no other.
export function packLanes(mostLanes) {
    const lanes = [], laneOf = new Map();
    const covers = (a, b) => a.some(([start, end]) =>
        b.some(([otherStart, otherEnd]) => start < otherEnd && otherStart < end));
    let hiddenCount = 0;
    for (const span of withPaths(data.timeline.spans).sort((a, b) => a.depth - b.depth)) {
        const edges = accumulate(span.edges_ns);
        span.periods = edges.flatMap((edge, place) => place % 2 ? [[edges[place - 1], edge]] : []);
        if (span.periods.length === 0)
            continue;
        let lane = (laneOf.get(span.parent) ?? -1) + 1;
        while (lanes[lane]?.some((other) => covers(span.periods, other.periods)))
            lane++;
        laneOf.set(span, lane);
        if (lane < mostLanes)
            (lanes[lane] ??= []).push(span);
        else
            hiddenCount++;
    }
    return { lanes, hiddenCount };
}
