// The verdict's companions.

const MEANINGS = {
  predictive: "A model beats every trivial forecast by more than the luck of the search.",
  "drift only": "Something beats “no change”, but no model is shown to add to the training rows' average.",
  "no evidence": "This run does not show that any model beats the trivial forecasts.",
};

function about({ run, folds, leaderboard }) {
  return [
    run.symbols && plural(run.symbols, "symbol"),
    plural(folds.filter((row) => row.fold >= 0).length, "fold"),
    plural(leaderboard[0].total - leaderboard.filter((row) => row.baseline).length, "candidate"),
    `data to ${moment(run.data_end)}`,
    `run ${run.run_id}, ${run.status}`,
  ].filter(Boolean).join(" · ");
}

function flags(parent, { run, verdict }) {
  const flag = (applies, className, title, text) =>
    applies && add(parent, "p", { className }, el("b", {}, `${title} `), text);
  const missing = run.cells_failed + run.cells_pending;
  flag(run.leaky, "flag grave", "Leaky.", "The purge is off, so training targets may reach into the test windows.");
  flag(run.trains_on_later_data, "flag grave", "Trains on later data.", "No one could have had these forecasts at the time.");
  flag(missing, "flag grave", "Partial run.", `${count(missing)} of ${count(run.cells_total)} cells failed or are unfinished. Their candidates have no rank and no part in the verdict.`);
  flag(verdict.no_slope, "flag", "No slope.", "The best model is only an intercept.");
  flag(verdict.grid_edge, "flag", "At the grid's edge.", `The best model has the least or the greatest ${verdict.grid_edge} that was tried.`);
}

function figures(parent, { verdict, leaderboard }) {
  const row = add(parent, "div", { className: "figures" });
  const figure = (title, value, text) =>
    add(row, "div", { className: "figure" }, title, el("b", {}, value), el("small", {}, text));
  const best = leaderboard.find((each) => each.candidate === BEST) ?? {};
  figure("Skill against naive", skill(best.skill), "Squared error saved over “no change”, on all symbols and horizons.");
  figure("Skill against drift", skill(best.skill_vs_drift), "The same, over the hardest baseline that is a mean of the training rows.");
  figure("Choosing as you go", skill(verdict.selection_skill), verdict.selection_skill === null
    ? "It needs two folds, and fits that could have been made at the time."
    : `The skill of taking the best so far, from the second fold on. Against drift: ${skill(verdict.selection_skill_vs_drift)}.`);
  figure("Probability of overfitting", share(verdict.pbo), "Low means only that the ranking is stable. It endorses no model.");
}

function showVerdict() {
  const parent = document.getElementById("verdict");
  add(document.querySelector("nav"), "a", { href: "#" }, "Verdict");
  document.getElementById("about").append(about(DATA));
  for (const line of DATA.overview) add(document.querySelector("header"), "p", { className: "overview" }, line);
  const meaning = el("p", { className: "meaning" }, MEANINGS[DATA.verdict.verdict]);
  // A failed check opens the explanation, and nothing comes before it.
  if (DATA.checks.every((row) => row.passed)) parent.querySelector("h2").after(meaning);
  flags(parent, DATA);
  if (BEST) figures(parent, DATA);
  if (DATA.checks.length) {
    const list = add(part(parent, "Checks"), "ul", { id: "checks" });
    for (const { name, passed, detail } of DATA.checks) {
      const result = passed ? "passed" : "failed";
      add(list, "li", { className: result }, el("b", {}, `${name} ${result}. `), detail);
    }
  }
  if (!DATA.horizon_verdicts.some((row) => row.p_vs_naive !== null)) return;
  const lead = "The first two p-values are corrected for the search. Diebold-Mariano (DM) and Clark-West (CW) are not; a positive statistic favours the model.";
  table(part(parent, "By horizon", lead), "horizon_verdicts", [
    ["horizon", "Horizon", count],
    ["verdict", "Verdict"],
    ["p_vs_naive", "p vs naive", pValue],
    ["p_vs_drift", "p vs drift", pValue],
    ["dm_vs_naive", "DM naive", fixed(2)],
    ["dm_p_vs_naive", "p", pValue],
    ["dm_vs_drift", "DM drift", fixed(2)],
    ["dm_p_vs_drift", "p", pValue],
    ["cw_vs_naive", "CW naive", fixed(2)],
    ["cw_p_vs_naive", "p", pValue],
    ["cw_vs_drift", "CW drift", fixed(2)],
    ["cw_p_vs_drift", "p", pValue],
    ["rank_ic", "Rank IC", fixed(3)],
    ["rank_ic_t", "t", fixed(2)],
  ], DATA.horizon_verdicts);
}
