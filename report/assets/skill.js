// The best candidate's skill by horizon, year and symbol.

const MOST_BARS = 40;

function skillChart(parent, key, rows, lead) {
  const labels = pluck(rows, key).map(plain);
  const draw = chart(part(parent, `By ${key}`, lead), `skill-by-${key}`, 270);
  const many = rows.length > MOST_BARS;
  const trace = (name, metric, color) =>
    many
      ? { name, x: labels, y: pluck(rows, metric), mode: "markers", marker: { color, size: 4 }, zorder: Number(metric === "skill") }
      : bars(name, labels, pluck(rows, metric), color);
  draw([trace("against naive", "skill", COLOUR.model), trace("against drift", "skill_vs_drift", COLOUR.other)], {
    bargap: rows.length < 3 ? 0.7 : 0.3,
    xaxis: axis("", { type: "category", showgrid: false, nticks: many ? 12 : 0 }),
    yaxis: metricAxis("skill", { rangemode: "tozero" }),
  });
}

function showSkill() {
  const { skill_by_symbol: symbols, skill_by_year: years } = DATA;
  if (!symbols.length) return;
  const parent = section("skill", "Skill", "Where the skill is",
    `Of ${BEST}, on the test folds. Above zero it beats the baseline. Skill that comes from one symbol or one year is fragile.`);
  const grid = pair(parent);
  skillChart(grid, "horizon", DATA.horizon_verdicts);
  skillChart(grid, "year", years);
  const sampled = DATA.scored_symbols > symbols.length && `A sample: ${count(symbols.length)} of ${count(DATA.scored_symbols)} symbols.`;
  if (symbols.length > 1) skillChart(parent, "symbol", symbols, sentences("From the best to the worst.", sampled));
}
