// The target's correlation with an earlier value of any column, overall and in a sliding window.

const MOST_LAG = 60;

/** Pearson's, of y[t] with x[t − lag] for t in [from, to), where both are known. */
function correlation(y, x, lag, from = 0, to = y.length) {
  let n = 0, meanX = 0, meanY = 0, xx = 0, yy = 0, xy = 0;
  for (let t = Math.max(from, lag); t < to; t++) {
    const dx = x[t - lag] - meanX, dy = y[t] - meanY;
    if (!Number.isFinite(dx + dy)) continue;
    n += 1;
    meanX += dx / n;
    meanY += dy / n;
    xx += dx * (x[t - lag] - meanX);
    yy += dy * (y[t] - meanY);
    xy += dx * (y[t] - meanY);
  }
  return { n, r: n > 2 ? xy / Math.sqrt(xx * yy) : NaN };
}

/** Relative for a series that is always positive, and otherwise the difference. */
function changesOf(values) {
  const relative = !values.some((value) => value <= 0);
  return values.map((value, t) => (relative ? value / values[t - 1] - 1 : value - values[t - 1]));
}

function showCorrelation() {
  const { names, all_names: allNames, symbols } = DATA.correlation;
  const parent = section("correlation", "Correlation", "Lagged and sliding correlation", sentences(
    `Of ${TARGET.column} with a column's value some bars earlier. It describes the data, holdout included, and is no test: trending levels correlate by accident.`,
    !PRUNED && SOME_SYMBOLS,
    allNames > names.length && `It holds the first ${names.length} of ${count(allNames)} columns.`,
  ));
  if (PRUNED) return void note(parent, GONE);
  const size = Math.max(...symbols.map((each) => each.ts.length));
  const mostLag = Math.min(MOST_LAG, Math.floor(size / 3));
  const nameOf = (index) => names[index] ?? `${TARGET.column} itself`;
  const controls = new Controls(parent)
    .symbol()
    .choice("column", "Column", range(0, names.length), { label: nameOf })
    .choice("form", "As", ["changes", "levels"], { start: TARGET.kind === "close" ? "levels" : "changes" })
    .number("lag", "Lag", 0, mostLag, 1)
    .number("width", "Width", 3, Math.min(size, 1000), Math.max(3, Math.min(250, Math.round(size / 4))));
  const reading = add(parent, "p", { id: "correlation-reading" });
  const grid = pair(parent);
  const byLag = chart(part(grid, "By lag"), "lagged", 280);
  const sliding = chart(part(grid, "In a sliding window, at its last bar"), "sliding", 280);
  controls.drive(({ symbol, column, form, lag, width }) => {
    const own = bySymbol(symbols, symbol);
    const [y, x] = [own.target, own.columns[column] ?? own.target].map((v) => (form === "levels" ? v : changesOf(v)));
    const lags = range(column < names.length ? 0 : 1, mostLag);
    const colours = lags.map((each) => (each === lag ? COLOUR.other : COLOUR.model));
    const yaxis = () => axis("Correlation", { hoverformat: ".3f" });
    byLag([bars("correlation", lags, lags.map((each) => correlation(y, x, each).r), colours)], {
      bargap: 0.35, xaxis: axis("Lag, in bars"), yaxis: yaxis(),
    });
    const whole = correlation(y, x, lag);
    const windows = y.map((_, t) => (t + 1 < width + lag ? NaN : correlation(y, x, lag, t + 1 - width, t + 1).r));
    sliding([line("correlation", times(own.ts), windows, COLOUR.model)], {
      shapes: Number.isFinite(whole.r) ? [level(whole.r, COLOUR.other)] : [], xaxis: timeAxis(), yaxis: yaxis(),
    });
    reading.replaceChildren(
      `Correlation with ${nameOf(column)} at lag ${lag}: `,
      el("b", {}, fixed(3)(whole.r)),
      `, over ${plural(whole.n, "bar")}.`,
      own.bars > own.ts.length ? ` The page holds only the last ${count(own.ts.length)} of ${count(own.bars)}.` : "",
    );
  });
}
