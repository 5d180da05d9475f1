// The look that all charts share.

const COLOUR = {
  model: "#1f63c6",
  pale: "#a9c4ec",
  other: "#e08a1e",
  actual: "#1c2430",
  baseline: "#8793a3",
  purge: "#d1453b",
  holdout: "#12805c",
  grid: "#edf0f3",
};

// Plotly reads a little HTML in its labels, so every name from the data goes through this.
const plain = (text) =>
  String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const axis = (title, more = {}) => ({
  title: { text: plain(title), standoff: 8 },
  gridcolor: COLOUR.grid,
  zerolinecolor: "#b8c0cb",
  automargin: true,
  ...more,
});
const timeAxis = (more = {}) => axis("", { type: "date", ...more });
const metricAxis = (key, more = {}) =>
  axis(METRICS[key][0], { tickformat: METRICS[key][2], hoverformat: METRICS[key][2] && ".3%", ...more });

// As text, because Plotly would read milliseconds in the viewer's time zone.
const times = (values) => values.map((ms) => new Date(ms).toISOString().slice(0, 23));

const line = (name, x, y, color, style = {}, more = {}) => ({
  name: plain(name), x, y, mode: "lines", line: { color, width: 1.6, ...style }, ...more,
});
const bars = (name, x, y, color, more = {}) => ({
  name: plain(name), x, y, type: "bar", marker: { color }, ...more,
});
const level = (y, color = COLOUR.baseline) => ({
  type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { color, width: 1, dash: "dot" },
});

/** Adds a chart, and returns the function that draws it. */
function chart(parent, id, height = 300) {
  const element = add(parent, "div", { id: `chart-${id}`, className: "chart" });
  element.style.height = `${height}px`;
  const common = {
    height,
    margin: { l: 56, r: 12, t: 28, b: 36 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#46505e" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    hoverlabel: { namelength: -1 },
    hovermode: "x unified",
  };
  // Only these buttons: Plotly's own choice may include one that uploads the chart.
  const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
  const config = { responsive: true, displaylogo: false, modeBarButtons };
  return (traces, layout) => Plotly.react(element, traces, { ...common, ...layout }, config);
}
