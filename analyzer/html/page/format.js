// Figures as text, spelt as the text report spells them.
import { data } from "./data.js";

export function formatCount(count) {
    return Math.round(count).toLocaleString("en-US");
}

export function formatBytes(bytes) {
    if (bytes < 1024)
        return `${Math.round(bytes)} B`;
    const tenths = (power) => Math.round(bytes * 10 / 1024 ** power);
    let power = 1;
    while (tenths(power) >= 10240)
        power++;
    return `${(tenths(power) / 10).toFixed(1)} ${"KMGTPE"[power - 1]}iB`;
}

export function formatDuration(ns) {
    const steps = [[1, 0, 1000, "ns"], [1e3, 1, 1000, "µs"], [1e3, 0, 1000, "µs"],
        [1e6, 1, 1000, "ms"], [1e9, 2, 1000, "s"], [1e9, 1, 6000, "s"], [6e10, 1, 1200, "min"],
        [3.6e12, 1, Infinity, "h"]];
    const scaled = ([unitNs, decimals]) => Math.round(ns * 10 ** decimals / unitNs);
    const step = steps.find((one) => scaled(one) < one[2]);
    return `${(scaled(step) / 10 ** step[1]).toFixed(step[1])} ${step[3]}`;
}

// With every digit, so that --at reads it as the same time.
export function formatInstant(ns) {
    const [unitNs, unit] = ns >= 1e9 ? [1e9, "s"] : ns >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
    return `${ns / unitNs} ${unit}`;
}

export function formatShare(part, whole) {
    const percent = whole > 0 ? 100 * part / whole : 0;
    if (percent > 0 && percent < 0.5)
        return "<1%";
    return percent >= 99.5 && part < whole ? ">99%" : `${Math.round(percent)}%`;
}

export function plural(count, one, many = one + "s") {
    return `${formatCount(count)} ${count === 1 ? one : many}`;
}

// In a sampled run, the figures of the heap and of copies are estimates.
function estimate(text) {
    return data.sample_bytes > 0 ? "~" + text : text;
}

export function heapBytes(bytes) {
    return estimate(formatBytes(bytes));
}

export function formatMetric(metric, value) {
    const text = metric.unit === "bytes" ? formatBytes(value) : formatCount(value);
    return metric.can_be_sampled ? estimate(text) : text;
}

export function formatChange(change, format) {
    return change === 0 ? "0" : (change > 0 ? "+" : "−") + format(Math.abs(change));
}

export function formatPlace(file, line) {
    return file.slice(file.lastIndexOf("/") + 1) + (file && line ? `:${line}` : "");
}

export function capitalize(text) {
    return text.charAt(0).toUpperCase() + text.slice(1);
}
