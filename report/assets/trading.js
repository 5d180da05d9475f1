// What trading on the forecasts would have earned, beside buy-and-hold.

function equityChart(parent, rows) {
  const x = times(pluck(rows, "ts"));
  const all = rows.flatMap((row) => [row.strategy, row.strategy_before_costs, row.buy_and_hold]);
  const [least, most] = [Math.min(...all), Math.max(...all)];
  const log = least > 0.001 && most > 5;
  const logTicks = { type: "log", dtick: most / least > 1000 ? null : "D2", tickformat: "~g", minorloglabels: "complete" };
  chart(parent, "equity", 340)([
    line("buy and hold", x, pluck(rows, "buy_and_hold"), COLOUR.baseline),
    line("strategy before costs", x, pluck(rows, "strategy_before_costs"), COLOUR.pale),
    line("strategy", x, pluck(rows, "strategy"), COLOUR.model),
  ], {
    xaxis: timeAxis(),
    yaxis: axis(`Equity, from 1${log ? " (log scale)" : ""}`, { hoverformat: ".3f", ...(log && logTicks) }),
  });
  if (rows[0].total > rows.length) note(parent, `The lines are a sample: ${count(rows.length)} of ${count(rows[0].total)} bars. The figures use them all.`);
}

function showTrading() {
  const { trading, equity } = DATA;
  if (!trading.length) return;
  const [{ candidate, horizon, cost_bps: cost }] = trading;
  const parent = section("trading", "Trading", "Trading view",
    `Rule ${SPEC.trading.rule ?? "long_flat"} on the forecasts of ${candidate} at horizon ${horizon}, filled at the next bar, at a cost of ${cost} bp. The candidate was chosen on these same folds, which flatters every figure but the deflated Sharpe ratio.`);
  if (equity.length) equityChart(parent, equity);
  else note(parent, GONE);
  table(parent, "trading", [
    ["account", "Account"],
    ["annual_return", "A year", gain],
    ["annual_volatility", "Volatility", share],
    ["sharpe", "Sharpe", fixed(2)],
    ["sharpe_before_costs", "Before costs", fixed(2)],
    ["max_drawdown", "Drawdown", share],
    ["turnover", "Turnover", fixed(1)],
    ["exposure", "Exposure", share],
    ["break_even_bps", "Break-even, bp", fixed(1)],
    ["deflated_sharpe", "Deflated Sharpe", fixed(2)],
  ], trading.map((row) => (row.account === "strategy" ? row : { ...row, account: "buy and hold", break_even_bps: null })));
}
