// What stays above the tabs: the command, notices, verdicts and totals.
import { data } from "./data.js";
import { byId, element, fill, visible } from "./dom.js";
import { formatBytes, formatChange, plural } from "./format.js";
import { cellText, partsOf } from "./parts.js";

const OPEN_WARNINGS = 2, VERDICT_CHIPS = 4;
const VERDICT_SIGNS = { broken: "✗", unmeasured: "?", held: "✓" };

// The budgets and the limits of --max-increase, failures first.
function allVerdicts() {
    const rank = ({ status }) => Object.keys(VERDICT_SIGNS).indexOf(status);
    return partsOf("Budgets").flatMap(({ key, columns, rows = [] }) =>
        rows.filter((row) => !row.is_aside).map(({ cells }) => {
            const { status, limit, outcome, change, rise } = Object.fromEntries(
                columns.map(([, name], place) => [name, cellText(cells[place])]));
            return { status, outcome: outcome || `${change} ${rise}`,
                limit: key === "limits" ? limit.replace(/^(.*: )?/, "$1increase ") : limit };
        })).sort((a, b) => rank(a) - rank(b));
}

// A click shows the whole of a notice that is cut.
function drawNotices(notes) {
    const onclick = (event) => event.currentTarget.classList.remove("clip");
    const words = ({ title, text }) => [element("b", {}, title), text];
    const warnings = notes.filter(({ title }) => title === "Warning: ");
    const others = notes.filter((note) => !warnings.includes(note));
    const lines = warnings.map((note) => element("p", { class: "clip", onclick }, words(note)));
    const folded = lines.length > OPEN_WARNINGS + 1 ? lines.splice(OPEN_WARNINGS) : [];
    return [
        lines.length > 0 && element("div", "notice warning", lines),
        folded.length > 0 && element("details", "notice warning",
            element("summary", {}, plural(folded.length, "more warning")), folded),
        others.length > 0 && element("div", { class: "notice clip", onclick },
            others.map((note, place) => [place > 0 && " · ", words(note)])),
    ];
}

function drawVerdicts(verdicts, onclick) {
    const unseen = verdicts.length - VERDICT_CHIPS;
    const chip = ({ status, limit, outcome }) => element("button",
        { class: `chip clip ${status}`, title: `${status}: ${limit} ${outcome}`, onclick },
        `${VERDICT_SIGNS[status]} `, element("b", {}, limit),
        status === "unmeasured" ? " unmeasured: " : " ", outcome);
    return verdicts.length > 0 && element("div", { id: "verdicts" },
        verdicts.slice(0, VERDICT_CHIPS).map(chip),
        unseen > 0 && element("button", { class: "link", onclick }, `${unseen} more`));
}

// How a total has changed, if the base measured it too.
function drawRise(key) {
    const after = data.totals[key], before = data.diff?.totals.before[key] ?? after;
    const isKnown = key === "peak_rss_bytes" ? before > 0
        : data.metrics.find((metric) => metric.key === key)?.is_comparable;
    return isKnown && after !== before && element("span", after > before ? "worse" : "better",
        formatChange(after - before,
            before > 0 ? (bytes) => `${(100 * bytes / before).toFixed(1)}%` : formatBytes));
}

function tile({ title, key, figure, text }, className = "") {
    return element("div", "total", element("div", "dim clip", title),
        element("div", `figure clip ${className}`, figure, drawRise(key)),
        element("div", "dim clip", text));
}

export function drawHeader(openTab) {
    const ofKind = (kind) => partsOf("").filter((part) => part.kind === kind);
    const [{ title, text }] = ofKind("title"), verdicts = allVerdicts();
    const failed = verdicts.filter(({ status }) => status !== "held").length;
    const budgets = { title: "Budgets", figure: failed > 0 ? `${failed} failed` : "All held",
        text: `of ${plural(verdicts.length, "limit")}` };
    document.title = visible(`${title} – heapprof`);
    fill(byId("command"), title).title = visible(title);
    fill(byId("facts"), text.trim());
    fill(byId("notices"), drawNotices(ofKind("note")),
        drawVerdicts(verdicts, () => openTab("budgets")));
    fill(byId("totals"), ofKind("total").map((total) => tile(total)),
        verdicts.length > 0 && tile(budgets, failed > 0 ? "worse" : "better"));
}
