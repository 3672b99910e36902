// Patches for which optuna-dashboard has no extension point. Sets attributes for dashboard.css.
"use strict";

// In this mode the page requests slices and contours from the server, which returns pssp-opt's.
// The client-side contour shows the last trial at each point, regardless of its score.
localStorage.setItem("plotBackendRendering", "true");

const RESPONSE_TIMEOUT_MS = 30_000;
const studies = new Map();
// By "study id/trial number": the note object that the page holds.
const trialNotes = new Map();
let figures, lastResponseTime, wasDark = false;

function getCurrentStudy() {
  return studies.get(location.pathname.match(/\/studies\/(\d+)/)?.[1]) ?? {};
}

function annotatePage() {
  const { kind = "", best = "", pauses = false, winner_label: winnerLabel } = getCurrentStudy();
  document.documentElement.dataset.psspOpt = kind;
  for (const heading of document.querySelectorAll(".MuiCardContent-root > .MuiTypography-h6")) {
    if (best && heading.textContent.startsWith("Best Trial")) {
      heading.dataset.caption = best;
      // The winner is first in a list, or else alone with its score.
      heading.parentElement.querySelectorAll("h3, h5").forEach((title, index) => {
        title.dataset.mark = index ? "" : winnerLabel;
      });
    }
  }
  if (pauses) relabelPrunedAsPaused();
}

// Optuna has no paused state, so ASHA's paused trials are stored as pruned. ASHA prunes none.
function relabelPrunedAsPaused() {
  const labels = "//text()[. = 'Pruned' or . = 'Include PRUNED trials']";
  const matches = document.evaluate(labels, document, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
  for (let index = 0; index < matches.snapshotLength; index++) {
    const label = matches.snapshotItem(index);
    label.data = label.data.replace("Pruned", "Paused").replace("PRUNED", "paused");
  }
}

// The page keeps its finished trials, and never requests them again. So update their notes in place.
function updateTrialNotes(studyId, detail) {
  for (const trial of detail.trials) trialNotes.set(`${studyId}/${trial.number}`, trial.note);
  for (const [number, text] of Object.entries(detail.pssp_opt?.notes ?? {})) {
    const note = trialNotes.get(`${studyId}/${number}`);
    if (note) note.body = [note.stored_body, text].filter(Boolean).join("\n\n");
  }
}

// Shows `problem` in a banner, or removes the banner if there is none.
function showServerProblem(problem) {
  let banner = document.getElementById("pssp-opt-alert");
  if (!problem) return banner?.remove();
  banner ??= document.body.appendChild(Object.assign(document.createElement("div"), { id: "pssp-opt-alert", role: "alert" }));
  const age = lastResponseTime ? ` This page was last updated at ${lastResponseTime.toLocaleTimeString()}.` : "";
  banner.textContent = problem + age;
}

// Intercept the page's API responses. The page itself ignores a failed refresh.
const originalFetch = window.fetch;
window.fetch = async (...request) => {
  const reportNoResponse = () => showServerProblem("The server is not responding. Is pssp-opt dashboard still running?");
  const timer = setTimeout(reportNoResponse, RESPONSE_TIMEOUT_MS);
  let response;
  try {
    response = await originalFetch(...request);
  } catch (error) {
    reportNoResponse();
    throw error;
  } finally {
    clearTimeout(timer);
  }
  if (response.status >= 500) {
    const { reason = `status ${response.status}` } = await response.clone().json().catch(() => ({}));
    showServerProblem(`The server failed: ${reason.replace(/\.$/, "")}.`);
    return response;
  }
  lastResponseTime = new Date();
  showServerProblem(null);
  const id = new URL(response.url).pathname.match(/^\/api\/studies\/(\d+)$/)?.[1];
  if (id && response.ok) {
    const detail = await response.json();
    response.json = async () => detail;
    studies.set(id, detail.pssp_opt);
    updateTrialNotes(id, detail);
    annotatePage();
  }
  return response;
};

function isDarkTheme() {
  return getComputedStyle(document.body).backgroundColor !== "rgb(255, 255, 255)";
}

function showCaption(element, { title, caption }) {
  let header = element.previousElementSibling;
  if (header?.className !== "pssp-opt-caption") {
    header = Object.assign(document.createElement("div"), { className: "pssp-opt-caption" });
    header.append(document.createElement("b"), document.createElement("p"));
    element.before(header);
  }
  [header.firstChild.textContent, header.lastChild.textContent] = [title, caption];
}

// Optuna colours trials by number, on scales that start at white.
function recolourParetoFront(traces) {
  for (const trace of traces.filter((trace) => trace.marker?.colorscale)) {
    const isOnFront = trace.hovertemplate.includes("Best Trial");
    trace.marker = isOnFront ? { color: "#d55e00", size: 10 } : { color: "#a8b0b8", size: 7 };
  }
}

// Replaces Plotly.react in optuna-dashboard's script: see pssp_opt/reports/dashboard/bundle.py.
window.drawPlot = (plotly, target, data, layout, config) => {
  const element = typeof target === "string" ? document.getElementById(target) : target;
  const { template, ...meta } = layout?.meta ?? {}, stem = getCurrentStudy().file_stem;
  const name = template ? meta.name : element?.id.replace(/^(graph|plot)-/, "");
  config = { ...config, ...(stem && { toImageButtonOptions: { filename: `${stem}-${name}` } }) };
  if (!template || !element) {
    if (name === "pareto-front") recolourParetoFront(data);
    return plotly.react(target, data, layout, config);
  }
  showCaption(element, meta);
  element.dataset.figure = data.length ? name : "";
  figures ??= new FigureRenderer(plotly, isDarkTheme);
  return figures.draw(element, { data, layout: { ...layout, meta, template } }, config);
};

new MutationObserver(() => {
  annotatePage();
  // Switching the theme replaces the icon of its button.
  if (figures && isDarkTheme() !== wasDark) {
    wasDark = !wasDark;
    figures.redrawAll();
  }
}).observe(document, { childList: true, characterData: true, subtree: true });
