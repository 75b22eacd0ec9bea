// The report's data, as analyzer/html/html.h describes it, and look-ups in it.
export const data = JSON.parse(document.getElementById("data").textContent);
export const sitesById = new Map(data.sites.map((site) => [site.id, site]));

export function metricNamed(name) {
    return data.metrics.find((metric) => metric.name === name);
}

// The figure of a site, a stack or the totals.
export function valueOf(owner, metricName) {
    return metricNamed(metricName).key.split(".").reduce((group, key) => group?.[key], owner) ?? 0;
}

export function sum(values) {
    return values.reduce((total, value) => total + value, 0);
}

// Those with a value above 0, highest first.
export function rankBy(items, value) {
    return items.filter((item) => value(item) > 0).sort((a, b) => value(b) - value(a));
}

// A series from its changes, in which [N] is a run of N zeroes.
export function accumulate(changes) {
    let level = 0;
    return changes.flatMap((change) =>
        Array.isArray(change) ? Array(change[0]).fill(level) : (level += change));
}
