// Where each fold trains and tests, and how it scored.

const PARTS = { train: COLOUR.pale, purge: COLOUR.purge, test: COLOUR.model, holdout: COLOUR.holdout };

function foldDiagram(parent) {
  const spans = DATA.fold_spans;
  const folds = distinct(pluck(spans, "fold"));
  const traces = Object.entries(PARTS).map(([name, colour]) => {
    const own = spans.filter((span) => span.part === name);
    return bars(name, own.map((span) => span.until - span.start), own.map((span) => foldName(span.fold)), colour, {
      orientation: "h",
      base: times(pluck(own, "start")),
      hovertext: own.map((span) => `${foldName(span.fold)}, ${name}: ${moment(span.start)} to ${moment(span.end)}`),
      hoverinfo: "text",
    });
  });
  const order = { type: "category", categoryarray: folds.map(foldName), autorange: "reversed" };
  chart(parent, "folds", Math.min(90 + 20 * folds.length, 520))(traces.filter((trace) => trace.x.length), {
    barmode: "overlay", bargap: 0.3, hovermode: "closest", xaxis: timeAxis({ showgrid: true }), yaxis: axis("", order),
  });
}

function scoreTraces(candidate, metric) {
  const folds = new Map(DATA.folds.map((row) => [row.fold, row]));
  const middle = ({ fold }) => (folds.get(fold).test_start + folds.get(fold).test_end) / 2;
  // Combinatorial folds are in no order of time, and a line through them would be a scribble.
  const mode = SPEC.split?.scheme === "combinatorial" ? "markers" : "lines+markers";
  const trace = (name, whose, key, color, style) => {
    const rows = DATA.fold_scores.filter((row) => row.candidate === whose);
    const text = rows.map((row) => `${METRICS[metric][1](row[key])} in ${foldName(row.fold)}`);
    const more = { mode, marker: { color, size: rows.length > 80 ? 3 : 7 }, text, hoverinfo: "name+text" };
    return line(name, times(rows.map(middle)), pluck(rows, key), color, style, more);
  };
  if (metric === "skill") return [trace("test", candidate, metric, COLOUR.model)];
  return [
    trace("train", candidate, `train_${metric}`, COLOUR.other),
    trace("naive, test", "naive", metric, COLOUR.baseline, { dash: "dot" }),
    trace("test", candidate, metric, COLOUR.model),
  ];
}

function scoresAbovePrice(parent) {
  const controls = new Controls(parent)
    .choice("candidate", "Candidate", distinct(pluck(DATA.fold_scores, "candidate")), { start: BEST })
    .choice("metric", "Score", ["rmse", "r2", "skill"], { label: (key) => METRICS[key][0] })
    .symbol("Price of");
  const draw = chart(parent, "fold-scores", PRUNED ? 300 : 460);
  const remark = note(parent);
  controls.drive(({ candidate, metric, symbol }) => {
    const traces = scoreTraces(candidate, metric);
    const layout = { xaxis: timeAxis(), yaxis: metricAxis(metric), showlegend: true };
    const price = bySymbol(DATA.prices, symbol);
    if (price) {
      traces.push(line(symbol, times(price.ts), price.close, COLOUR.actual, { width: 1.2 }, { yaxis: "y2" }));
      layout.xaxis.anchor = "y2";
      layout.yaxis.domain = [0.46, 1];
      layout.yaxis2 = axis(TARGET.column, { domain: [0, 0.4] });
    }
    draw(traces, layout);
    const thinned = price?.bars > price?.ts.length && `The price is a sample: ${count(price.ts.length)} of ${count(price.bars)} bars.`;
    remark.textContent = price ? sentences(ADJUSTED, thinned, SOME_SYMBOLS) : GONE;
  });
}

function showFolds() {
  const scheme = (SPEC.split?.scheme ?? "walk_forward").replace("_", " ");
  const parent = section("folds", "Folds", "Folds",
    `Scheme: ${scheme}. The purge is the rows kept out of training because their targets would reach the test window, with any gap or embargo.`);
  foldDiagram(parent);
  if (!DATA.fold_scores.length) return;
  scoresAbovePrice(part(parent, "Train and test score by fold",
    "Averaged over symbols and horizons, at the middle of each test window. A test score far worse than the training score suggests overfitting, or a changed market."));
}
