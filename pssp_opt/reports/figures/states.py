"""The names and colours of the secondary-structure states."""

from plotly import graph_objects as go

from pssp_opt.reports.figures.style import PlotlyOptions

STATE_STYLES = {
    "H": ("helix", "#d55e00"),
    "G": ("3-10 helix", "#f0a36b"),
    "I": ("pi helix", "#8a3b00"),
    "E": ("strand", "#0072b2"),
    "B": ("bridge", "#56b4e9"),
    "T": ("turn", "#009e73"),
    "S": ("bend", "#a5d6c3"),
    "C": ("coil", "#d9dde1"),
}


def build_state_colours(letters: str) -> PlotlyOptions:
    """Return the colour options of a heatmap whose values are indices into `letters`."""
    scale = [
        ((index + edge) / len(letters), STATE_STYLES[letter][1])
        for index, letter in enumerate(letters)
        for edge in (0, 1)
    ]
    return {"colorscale": scale, "zmin": -0.5, "zmax": len(letters) - 0.5, "showscale": False}


def add_state_legend(figure: go.Figure, letters: str) -> None:
    for letter in letters:
        name, colour = STATE_STYLES[letter]
        marker = {"color": colour, "symbol": "square", "size": 12}
        figure.add_scatter(
            x=[None], y=[None], mode="markers", marker=marker, name=f"{letter} {name}"
        )
