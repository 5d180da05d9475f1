// The candidates in order, and the finalists on the holdout.

function showLeaderboard() {
  const { leaderboard, holdout, selections } = DATA;
  const parent = section("leaderboard", "Leaderboard", "Leaderboard",
    `Ranked by ${METRICS[RANK_BY][0]} over the test rows of all folds together. A leaderboard has a winner even on noise: the verdict says whether this one means anything.`);
  const baselines = pluck(leaderboard.filter((row) => row.baseline), "candidate");
  const mark = ({ candidate }) => (candidate === BEST ? "best" : baselines.includes(candidate) ? "baseline" : "");
  const keys = distinct([...DATA.metrics.filter(([, , , listed]) => listed).map(([key]) => key), RANK_BY]);
  const [first, ...others] = keys.map(metricColumn);
  const rows = leaderboard.map((row) => ({ ...row, cells_failed: row.cells_failed || null }));
  table(parent, "leaderboard", [
    ["rank", "Rank", count],
    ["candidate", "Candidate"],
    first,
    ["skill_std", "± by fold", share],
    ...others,
    ["cells_failed", "Missing cells", count],
  ], rows, { total: leaderboard[0].total, mark });
  if (holdout.length) {
    const lead = "Each model's best, fitted once on the rows before it. The holdout took no part in the ranking.";
    table(part(parent, "On the holdout", lead), "holdout", [["candidate", "Candidate"], first, ...others], holdout, { mark });
  }
  if (selections.length) {
    const folded = add(parent, "details", { className: "quiet" }, el("summary", {}, "The best so far at each fold"));
    const columns = [["fold", "Fold", count], ["candidate", "Chosen from the earlier folds"], ["skill", "Its skill on this fold", skill]];
    table(folded, "selections", columns, selections);
  }
}
