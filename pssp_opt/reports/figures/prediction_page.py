"""A self-contained HTML page that plots one of any number of predicted chains at a time."""

import base64
import json
import zlib

import jinja2
from plotly import graph_objects as go
from plotly.offline import get_plotlyjs

from pssp_opt.data.formats.outputs import Prediction
from pssp_opt.reports.figures.predictions import build_trace_values, plot_chain
from pssp_opt.utils.files import get_resource_directory

_COMPRESSION_LEVEL = 3
_TEMPLATE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none';
  script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data: blob:">
<link rel="icon" href="data:,">
<title>Predictions - pssp-opt</title>
<style>
{% include "report.css" %}
input, select { box-sizing: border-box; width: 100%; margin-top: 8px; padding: 4px; font: inherit; }
</style>
</head>
<body>
<h1></h1>
<p class="aside">The predicted state of each residue. Confidence is the probability of that state.
Drag to zoom in, and double-click to zoom out.</p>
<div class="plot"></div>
<nav{{ " hidden" if chains | length == 1 }}>
  <input type="search" placeholder="Find a chain by id" aria-label="Find a chain by id">
  <select size="8" aria-label="Chain"></select>
  <p class="aside" role="status"></p>
</nav>
<script type="application/json" id="chains">{{ chains | tojson }}</script>
<script>{{ plotly | safe }}</script>
<script>{% include "report.js" %}</script>
<script>
  const MAX_OPTIONS = 500;
  const figure = {{ figure | tojson }};
  const chains = new Map(JSON.parse(document.getElementById("chains").textContent));
  const [heading, plot, search, list, count] =
    ["h1", ".plot", "input", "select", "[role=status]"].map((s) => document.querySelector(s));
  const darkScheme = matchMedia("screen and (prefers-color-scheme: dark)");
  const renderer = new FigureRenderer(Plotly, () => darkScheme.matches);
  darkScheme.addEventListener("change", () => renderer.redrawAll());
  let selectedId;

  async function drawChain(id) {
    selectedId = id;
    const bytes = Uint8Array.from(atob(chains.get(id)), (letter) => letter.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    const traces = await new Response(stream).json();
    if (id !== selectedId) return;
    traces.forEach((values, index) => Object.assign(figure.data[index], values));
    // A new `uirevision` resets the zoom.
    figure.layout.uirevision = id;
    await renderer.draw(plot, figure, {
      displaylogo: false,
      modeBarButtons: [["toImage", "zoom2d", "pan2d", "resetScale2d"]],
      toImageButtonOptions: { format: "svg", filename: "prediction" },
    });
    heading.textContent = id;
  }

  function listMatches() {
    const query = search.value.trim().toLowerCase();
    const ids = [...chains.keys()].filter((id) => id.toLowerCase().includes(query));
    // The shortest first, so that an exact match is drawn.
    if (query) ids.sort((a, b) => a.length - b.length);
    list.replaceChildren(...ids.slice(0, MAX_OPTIONS).map((id) => new Option(id, id)));
    count.textContent = `${list.length} of ${chains.size} chains are listed.`;
    if (ids.length) drawChain((list.value = ids[0]));
  }

  search.addEventListener("input", listMatches);
  list.addEventListener("change", () => drawChain(list.value));
  listMatches();
</script>
</body>
</html>
"""


class PredictionPage:
    """Collects predictions in compressed form. The page decompresses only the chain it shows."""

    def __init__(self) -> None:
        self._chains: list[tuple[str, str]] = []
        self._figure = go.Figure()

    def add_prediction(self, prediction: Prediction) -> None:
        if not self._chains:
            self._figure = plot_chain(prediction)
        text = json.dumps(build_trace_values(prediction), separators=(",", ":"))
        compressed = zlib.compress(text.encode(), _COMPRESSION_LEVEL)
        self._chains.append((prediction.id, base64.b64encode(compressed).decode()))

    def render_html(self) -> str:
        loader = jinja2.FileSystemLoader(get_resource_directory("dashboards"))
        template = jinja2.Environment(loader=loader, autoescape=True).from_string(_TEMPLATE)
        return template.render(
            chains=self._chains, figure=json.loads(self._figure.to_json()), plotly=get_plotlyjs()
        )
