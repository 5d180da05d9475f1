// The best candidate's forecasts against what happened, and what is left in its errors.

function closesChart(draw, own) {
  const x = times(own.ts);
  const dots = x.length < 40 ? { mode: "lines+markers" } : {};
  draw([
    line("naive", x, own.naive, COLOUR.baseline, { width: 1, dash: "dot" }),
    line("actual", x, own.actual, COLOUR.actual, { width: 1.3 }, dots),
    line("forecast", x, own.change.map((change, i) => own.naive[i] + change), COLOUR.model, {}, dots),
  ], { xaxis: timeAxis(), yaxis: axis(TARGET.custom ?? TARGET.column) });
}

function changesChart(draw, own) {
  const relative = TARGET.kind.endsWith("return");
  // Rounded, or the axis would magnify a constant forecast's last bits into a cloud.
  const scaled = (change, i) => Number((relative ? change / own.naive[i] : change).toPrecision(5));
  const x = own.change.map(scaled);
  const y = own.actual.map((close, i) => scaled(close - own.naive[i], i));
  const ticks = relative ? { tickformat: "~%", hoverformat: ".3%" } : {};
  const marker = { color: COLOUR.model, size: 5, opacity: own.ts.length > 200 ? 0.4 : 0.8 };
  draw([{ x, y, text: own.ts.map(moment), mode: "markers", marker, hoverinfo: "x+y+text" }], {
    hovermode: "closest", xaxis: axis("Forecast change", { ...ticks, rangemode: "tozero" }), yaxis: axis("Actual change", ticks),
  });
}

function lagChart(draw, values, n) {
  const band = 1.96 / Math.sqrt(n);
  draw([bars("correlation", range(1, values.length), values, COLOUR.model)], {
    bargap: 0.45,
    shapes: values.length ? [level(band), level(-band)] : [],
    xaxis: axis("Lag, in bars"),
    yaxis: axis("Correlation", { hoverformat: ".3f" }),
  });
}

function showOutcomes() {
  if (!BEST) return;
  const { outcomes } = DATA;
  const parent = section("outcomes", "Errors", "Forecast against actual");
  if (!outcomes) return void note(parent, PRUNED ? GONE : "No forecast has a known outcome.");
  const { folds, horizons, lines } = outcomes;
  const where = folds[0] < 0 ? "the holdout" : `the last ${folds.length > 1 ? `${folds.length} folds` : "fold"}`;
  const fewer = !DATA.run.fixed_origin && outcomes.all_horizons > horizons.length &&
    `It holds ${horizons.length} of the ${outcomes.all_horizons} horizons.`;
  note(parent, sentences(`${BEST} on ${where}, drawn at the bar that was forecast.`, ADJUSTED, SOME_SYMBOLS, fewer));
  const controls = new Controls(parent)
    .choice("symbol", "Symbol", distinct(pluck(lines, "symbol")))
    .choice("horizon", "Horizon", horizons);
  const remark = note(parent);
  const grid = pair(parent);
  const closes = chart(part(grid, ...(TARGET.custom ? ["Values"] : ["Levels", "Any forecast near the last value looks good here, as naive shows."])), "closes", 320);
  const changes = chart(part(grid, "Changes", "The harder test: with skill, the cloud slopes upward."), "changes", 320);
  const acf = chart(part(grid, "Autocorrelation of the errors"), "acf", 240);
  const pacf = chart(part(grid, "Partial autocorrelation of the errors"), "pacf", 240);
  const reading = note(parent);
  controls.drive(({ symbol, horizon }) => {
    const own = lines.find((each) => each.symbol === symbol && each.horizon === horizon);
    closesChart(closes, own);
    changesChart(changes, own);
    lagChart(acf, own.acf, own.residuals);
    lagChart(pacf, own.pacf, own.residuals);
    remark.textContent = !own.rows ? `${symbol} has no forecast with a known outcome on ${where}.`
      : own.rows > own.ts.length ? `Only the last ${count(own.ts.length)} of ${count(own.rows)} forecasts are drawn.` : "";
    reading.textContent = sentences(
      `From the latest ${plural(own.residuals, "error")} on the test folds. Noise stays between the dotted lines 95% of the time.`,
      horizon > 1 && `Targets ${horizon} bars ahead overlap, so expect correlation up to lag ${horizon - 1}.`,
    );
  });
}
