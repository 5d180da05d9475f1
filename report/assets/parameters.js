// Score against each parameter that varies, and wins across seeds.

function varied() {
  const ranked = DATA.leaderboard.filter((row) => row.rank !== null && !row.baseline);
  return distinct(pluck(ranked, "model")).flatMap((model) => {
    const rows = ranked.filter((row) => row.model === model);
    const names = distinct(rows.flatMap((row) => row.params.map(([name]) => name)));
    return names
      .map((name) => ({ model, name, rows, values: rows.map((row) => new Map(row.params).get(name)) }))
      .filter(({ values }) => distinct(values.map((value) => JSON.stringify(value))).length > 1);
  });
}

function parameterChart(parent, { model, name, rows, values }, index) {
  const numeric = values.every((value) => typeof value === "number");
  const x = numeric ? values : values.map((value) => plain(typeof value === "string" ? value : JSON.stringify(value)));
  const tried = numeric ? distinct(x).sort((a, b) => a - b) : distinct(x).sort();
  const type = !numeric ? "category" : tried[0] > 0 && tried.at(-1) / tried[0] >= 30 ? "log" : "linear";
  const ticks = numeric && tried.length <= 8 ? { tickvals: tried, ticktext: tried.map(String) } : { exponentformat: "e", minorloglabels: "none" };
  const draw = chart(part(parent, `${model}: ${name}`), `parameter-${index}`, 260);
  return (metric) => {
    const text = (row) => `${plain(row.candidate)}: ${METRICS[metric][1](row[metric])}`;
    const points = (own) => ({ text: own.map(text), hoverinfo: "text" });
    // The rows are in the order of their ranks.
    const leaders = tried.map((value) => rows[x.indexOf(value)]);
    const drift = DATA.leaderboard.find((row) => row.candidate === "drift")[metric];
    draw([
      { name: "candidates", x, y: pluck(rows, metric), mode: "markers", marker: { color: COLOUR.pale, size: 7 }, ...points(rows) },
      line("best ranked", tried, pluck(leaders, metric), COLOUR.model, {}, { mode: numeric ? "lines+markers" : "markers", ...points(leaders) }),
      line("drift", [tried[0], tried.at(-1)], [drift, drift], COLOUR.baseline, { dash: "dot" }, { hoverinfo: "name+y" }),
    ], { hovermode: "closest", xaxis: axis(name, { type, zeroline: false, ...ticks }), yaxis: metricAxis(metric) });
  };
}

function showParameters() {
  const parameters = varied();
  if (!parameters.length && !DATA.stability.length) return;
  const { leaderboard } = DATA;
  const parent = section("parameters", "Parameters", "Score against each parameter", sentences(
    "A broad plateau is more believable than a lone peak.",
    leaderboard[0].total > leaderboard.length && `Only the best ${count(leaderboard.length)} candidates are drawn.`,
  ));
  const controls = new Controls(parent)
    .choice("metric", "Score", Object.keys(METRICS), { start: RANK_BY, label: (key) => METRICS[key][0] });
  const grid = pair(parent);
  const charts = parameters.map((parameter, index) => parameterChart(grid, parameter, index));
  controls.drive(({ metric }) => charts.forEach((draw) => draw(metric)));
  if (!DATA.stability.length) return;
  const [title, format] = METRICS[RANK_BY];
  table(part(parent, "Wins across seeds", "For each seed, the parameters that won among their model's."), "stability", [
    ["family", "Parameters"],
    ["wins", "Wins", count],
    ["repeats", "Seeds", count],
    ["mean", `${title}, mean`, format],
    ["std", "Standard deviation", (value) => format(value).replace(/^\+/, "")],
  ], DATA.stability);
}
