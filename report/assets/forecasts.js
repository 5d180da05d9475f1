// Issued forecasts, and how their intervals have held.

function showForecasts() {
  const { forecasts, matured } = DATA;
  const replayed = DATA.horizon_verdicts.filter((row) => row.interval_coverage !== null);
  if (!forecasts.length && !replayed.length) return;
  const names = distinct(pluck(forecasts, "candidate")).join(", ");
  const parent = section("forecasts", "Forecasts", "Forecasts", forecasts.length
    ? `The newest issued by the time of this run, by ${names}, on the quoted price scale. They are worth no more than the verdict says.`
    : sentences("None had been issued by the time of this run.", replayed[0].horizon > 0 && `The command “walkfold forecast” issues them${TARGET.custom ? ", if the target has a way back to a price" : ""}.`));
  if (forecasts.length) {
    table(parent, "forecasts", [
      ["symbol", "Symbol"],
      ["ts", "From", moment],
      ["last_close", "Close", amount],
      ["horizon", "Horizon", count],
      ["target_ts", "For about", moment],
      ["predicted_close", "Forecast", amount],
      ["lower", "Lower", amount],
      ["upper", "Upper", amount],
      ["level", "Level", share],
      ["actual_close", "Actual", amount],
    ], forecasts, { total: forecasts[0].total });
  }
  const grid = pair(parent);
  const horizon = ["horizon", "Horizon", count];
  if (replayed.length) {
    table(part(grid, "Intervals replayed through the backtest"), "coverage",
      [horizon, ["interval_level", "Meant to hold", share], ["interval_coverage", "Held", share]], replayed);
  }
  if (matured.length) {
    table(part(grid, "Issued forecasts that have matured"), "matured", [
      horizon,
      ["matured", "Count", count],
      ["level", "Meant to hold", share],
      ["coverage", "Held", share],
      metricColumn("mape"),
      ["naive_mape", "Naive's", METRICS.mape[1]],
    ], matured);
  }
}
