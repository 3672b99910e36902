// Draws Plotly figures for the page's colour scheme and width. The report and the dashboard share it.
// It reads only a figure's JSON, so a new figure needs no code here.
"use strict";

const DARK_BACKGROUND = "#1e1e1e";
// In pixels.
const MIN_SUBPLOT_WIDTH = 250, NARROW_WIDTH = 520, STACKED_SUBPLOT_HEIGHT = 200, STACKED_SUBPLOT_GAP = 85;
const LABEL_LINE_HEIGHT = 17, LEGEND_ROW_HEIGHT = 20;
const MAX_LABEL_LENGTH = 22;

class FigureRenderer {
  #plotly;
  #isDark;
  #entries = new Map();
  #resizeObserver = new ResizeObserver(() => requestAnimationFrame(() => this.redrawAll()));

  constructor(plotly, isDark) {
    this.#plotly = plotly;
    this.#isDark = isDark;
  }

  // Draws `figure` in `element`, and again whenever the element's width changes.
  draw(element, figure, config) {
    const entry = this.#entries.get(element) ?? {};
    this.#entries.set(element, Object.assign(entry, { json: JSON.stringify(figure), config }));
    this.#resizeObserver.observe(element);
    return this.#redraw(element, entry);
  }

  redrawAll() {
    for (const [element, entry] of this.#entries) {
      if (element.isConnected) {
        this.#redraw(element, entry);
      } else {
        this.#entries.delete(element);
        this.#resizeObserver.unobserve(element);
      }
    }
  }

  async #redraw(element, entry) {
    const width = element.clientWidth, isDark = this.#isDark();
    const key = [width, isDark, entry.json].join();
    if (!width || key === entry.drawnKey) return element;
    entry.drawnKey = key;
    const figure = JSON.parse(entry.json);
    // A constant `uirevision` keeps the user's zoom.
    figure.layout = { height: 450, uirevision: "constant", ...figure.layout, width };
    stackSubplots(figure);
    if (width < NARROW_WIDTH) fitNarrowWidth(figure);
    if (isDark) applyDarkColours(figure);
    return this.#plotly.react(element, figure.data, figure.layout, entry.config);
  }
}

function getAxis(layout, id) {
  return (layout[`${id[0]}axis${id.slice(1)}`] ??= {});
}

// Returns the subplots in reading order. Each is an x axis with all y axes that traces pair with it.
function listSubplots({ data, layout }) {
  const subplots = [...new Set(data.map((trace) => trace.xaxis ?? "x"))].map((id) => {
    const traces = data.filter((trace) => (trace.xaxis ?? "x") === id);
    const xAxis = getAxis(layout, id);
    const yAxes = [...new Set(traces.map((trace) => getAxis(layout, trace.yaxis ?? "y")))].filter((axis) => !axis.overlaying);
    const bounds = yAxes.flatMap((axis) => axis.domain ?? [0, 1]);
    const [left, right] = xAxis.domain ?? [0, 1];
    return { traces, xAxis, yAxes, left, right, bottom: Math.min(...bounds), top: Math.max(...bounds) };
  });
  return subplots.sort((a, b) => b.top - a.top || a.left - b.left);
}

// Rearranges the subplots in one column, if they would be too narrow side by side.
function stackSubplots(figure) {
  const { layout } = figure, subplots = listSubplots(figure);
  const columnCount = new Set(subplots.map((subplot) => subplot.left)).size;
  if (columnCount < 2 || layout.width >= columnCount * MIN_SUBPLOT_WIDTH) return;
  const pitch = STACKED_SUBPLOT_HEIGHT + STACKED_SUBPLOT_GAP;
  const height = subplots.length * pitch - STACKED_SUBPLOT_GAP;
  layout.height = height + (layout.margin?.t ?? 0) + (layout.margin?.b ?? 0);
  const titles = new Set(layout.annotations?.filter((item) => item.xref === "paper" && item.yref === "paper"));
  subplots.forEach((subplot, index) => {
    const top = 1 - (index * pitch) / height, scale = STACKED_SUBPLOT_HEIGHT / height;
    const moveY = (y) => Math.max(0, top - (scale * (subplot.top - y)) / (subplot.top - subplot.bottom));
    const firstInRow = subplots.find((other) => other.top === subplot.top);
    Object.assign(subplot.xAxis, { domain: [0, 1], showticklabels: true });
    subplot.yAxes.forEach((axis, axisIndex) => {
      Object.assign(axis, { domain: (axis.domain ?? [0, 1]).map(moveY), showticklabels: true });
      axis.title ??= firstInRow.yAxes[axisIndex]?.title;
    });
    for (const title of titles) {
      if (title.x >= subplot.left && title.x <= subplot.right && Math.abs(title.y - subplot.top) < 1e-6) {
        titles.delete(Object.assign(title, { x: 0.5, y: top }));
      }
    }
    for (const trace of subplot.traces.filter((trace) => trace.z)) {
      trace.colorbar = { ...trace.colorbar, x: 1.02, y: top, yanchor: "top", len: scale };
    }
  });
}

// Wraps long category labels, and adds the height that they and the wrapped legend take.
function fitNarrowWidth({ data, layout }) {
  layout.margin = { ...layout.margin, l: 45, r: 10 };
  layout.font = { ...layout.font, size: 11 };
  for (const axis of Object.values(layout).filter((item) => item?.title?.text)) axis.title.font = { size: 12 };
  const legendEntries = data.filter((trace) => trace.name && trace.showlegend !== false);
  if (layout.showlegend !== false) layout.height += LEGEND_ROW_HEIGHT * Math.min(legendEntries.length, 5);
  const countLines = (labels) => Math.max(0, ...labels.map((label) => label.split("<br>").length));
  const breakPoint = new RegExp(`(?=.{${MAX_LABEL_LENGTH + 1}})(.{1,${MAX_LABEL_LENGTH}}) `, "g");
  for (const id of new Set(data.map((trace) => trace.yaxis ?? "y"))) {
    const values = data.filter((trace) => (trace.yaxis ?? "y") === id).flatMap((trace) => trace.y ?? []);
    const labels = [...new Set(values.filter((value) => typeof value === "string"))];
    const wrapped = labels.map((label) => label.split("<br>").map((line) => line.replace(breakPoint, "$1<br>")).join("<br>"));
    getAxis(layout, id).labelalias = Object.fromEntries(labels.map((label, index) => [label, wrapped[index]]));
    layout.height += LABEL_LINE_HEIGHT * labels.length * (countLines(wrapped) - countLines(labels));
  }
}

// Replaces every colour property, those of the template included, and raises opacities.
// Colour scales are kept, and so are their colours elsewhere, since a legend may refer to them.
function applyDarkColours(figure) {
  const scales = figure.data.map((trace) => trace.colorscale).filter(Array.isArray);
  const scaleColours = new Set(scales.flat().map(([, colour]) => colour));
  const convert = (value, key) => {
    if (Array.isArray(value)) return value.map((item) => convert(item, key));
    if (typeof value === "string" && /colou?r$|colorway$/.test(key)) return scaleColours.has(value) ? value : toDarkColour(value);
    if (key === "opacity" && typeof value === "number") return Math.sqrt(value);
    if (value === null || typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, convert(item, name)]));
  };
  Object.assign(figure, convert(figure, ""));
  Object.assign(figure.layout, { paper_bgcolor: DARK_BACKGROUND, plot_bgcolor: DARK_BACKGROUND });
  figure.layout.font = { color: toDarkColour("black"), ...figure.layout.font };
}

const colourParser = document.createElement("canvas").getContext("2d");

// Inverts near-white and near-black, and lightens the other colours that are too dark to see.
function toDarkColour(colour) {
  // An invalid colour leaves this value, and a translucent one is not normalised to hexadecimal.
  colourParser.fillStyle = "transparent";
  colourParser.fillStyle = colour;
  if (!colourParser.fillStyle.startsWith("#")) return colour;
  const channels = colourParser.fillStyle.match(/\w\w/g).map((pair) => parseInt(pair, 16));
  const luma = 0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2];
  const isNeutral = Math.max(...channels) - Math.min(...channels) < 24;
  const mapChannel = isNeutral && (luma > 210 || luma < 80)
    ? () => 240 - (luma * 210) / 255
    : (channel) => channel + (255 - channel) * Math.max(0, (120 - luma) / (255 - luma));
  return `rgb(${channels.map((channel) => Math.round(mapChannel(channel))).join(", ")})`;
}
