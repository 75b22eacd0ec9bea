// Starts the page: the theme, the tabs and the keys that work everywhere.
import { readAddress, recall, remember } from "./address.js";
import { data } from "./data.js";
import { byId, element, hideTooltip } from "./dom.js";
import { flameTab } from "./flame.js";
import { drawHeader } from "./header.js";
import { overviewTab } from "./overview.js";
import { partsTab } from "./parts.js";

// Each tab that a section names is there when it has parts. One that is not listed here comes last.
const TAB_ORDER = ["Overview", "Comparison", "Leaks and holders", "Flame graph", "Sites", "Spans",
    "Copies", "Processes", "Budgets"];
const OWN_TABS = { Overview: overviewTab, "Flame graph": flameTab };
const namedTabs = data.parts.map(({ tab }) => tab).filter(Boolean);

// `draw` fills a panel when it is first opened. What it returns may have an `escape` function.
const tabs = [...new Set([...TAB_ORDER, ...namedTabs])].filter((title) =>
    title in OWN_TABS || namedTabs.includes(title)
).map((title) => [title.toLowerCase().replaceAll(" ", "-"), title]).map(([id, title], place) => ({
    id, draw: (panel) => (OWN_TABS[title] ?? partsTab)(panel, title),
    panel: element("div", { id, role: "tabpanel", "aria-label": title }),
    button: element("button", { role: "tab", "aria-controls": id, title: `Key ${place + 1}`,
        onclick: () => openTab(id) }, title),
}));
let currentTab;

// A tab is drawn afresh if another tab has chosen a site since it was left.
function showTab(id) {
    if (currentTab)
        currentTab.site = recall("site");
    currentTab = tabs.find((tab) => tab.id === id) ?? tabs[0];
    for (const tab of tabs) {
        tab.panel.hidden = tab !== currentTab;
        tab.button.tabIndex = tab === currentTab ? 0 : -1;
        tab.button.setAttribute("aria-selected", tab === currentTab);
    }
    hideTooltip();
    if (!currentTab.view || currentTab.site !== recall("site"))
        currentTab.view = currentTab.draw(currentTab.panel);
}

function openTab(id) {
    showTab(id);
    currentTab.button.focus();
    remember({ tab: id }, true);
}

// After Back or Forward, each tab is drawn afresh. The theme stays as it is.
function followAddress() {
    const theme = recall("theme");
    readAddress();
    if (theme)
        remember({ theme });
    for (const tab of tabs)
        tab.view = undefined;
    showTheme();
    showTab(recall("tab"));
}

function showTheme() {
    const isDark = recall("theme") ? recall("theme") === "dark" : darkPreference.matches;
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
}

function toggleTheme() {
    remember({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
    showTheme();
}

// Text that is cut to fit shows whole under the pointer.
function revealCutText({ target }) {
    const holder = target.closest(".clip, td");
    if (holder && !holder.closest("[title]") && holder.scrollWidth > holder.clientWidth)
        holder.title = holder.textContent;
}

function onPageKey(event) {
    const step = event.target.parentElement === byId("tabs") &&
        { ArrowRight: 1, ArrowLeft: tabs.length - 1 }[event.key];
    if (event.key === "Escape")
        currentTab.view.escape?.();
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select"))
        return;
    if (step) {
        openTab(tabs[(tabs.indexOf(currentTab) + step) % tabs.length].id);
    } else if (tabs[event.key - 1]) {
        openTab(tabs[event.key - 1].id);
    } else if (event.key === "t") {
        toggleTheme();
    } else if (event.key === "/") {
        event.preventDefault();
        openTab("flame-graph");
        byId("flame-search").focus();
    }
}

const darkPreference = matchMedia("(prefers-color-scheme: dark)");
darkPreference.addEventListener("change", showTheme);
byId("theme").addEventListener("click", toggleTheme);
document.body.addEventListener("keydown", onPageKey);
document.body.addEventListener("pointerover", revealCutText);
addEventListener("popstate", followAddress);

drawHeader(openTab);
byId("tabs").append(...tabs.map((tab) => tab.button));
byId("panels").append(...tabs.map((tab) => tab.panel));
followAddress();
