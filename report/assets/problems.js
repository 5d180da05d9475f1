// Failed cells, and findings in the data.

const some = (names) => names.slice(0, 12).join(", ") + (names.length > 12 ? ", …" : "");

function showFailures() {
  const { failures, run } = DATA;
  const parent = section("failures", "Failures", "Failures", sentences(
    run.cells_failed ? `${count(run.cells_failed)} of ${count(run.cells_total)} cells failed.` : `None of the ${count(run.cells_total)} cells failed.`,
    run.cells_pending && `${count(run.cells_pending)} are unfinished.`,
    run.cells_skipped && `${count(run.cells_skipped)} were skipped for want of history, which is no failure.`,
    run.cells_failed && PRUNED && GONE,
    failures[0]?.total > failures.length && `These are the commonest ${failures.length} of ${count(failures[0].total)} errors.`,
  ));
  for (const failure of failures) {
    add(parent, "details", {},
      el("summary", {}, el("b", {}, `${plural(failure.cells, "cell")}: `), failure.error),
      el("p", {}, `Candidates: ${some(failure.candidates)}`),
      el("p", {}, `Symbols: ${some(failure.symbols)}`),
      el("p", {}, `In ${some(failure.folds.map(foldName))}`),
      failure.traceback && el("pre", {}, failure.traceback));
  }
}

function showIssues() {
  const { issues, issue_kinds: kinds, run } = DATA;
  const found = kinds.map((row) => `${count(row.findings)} ${row.kind}`).join(", ");
  const parent = section("issues", "Data", "Data issues", `Found in dataset ${run.dataset}: ${found || "none"}.`);
  if (!issues.length) return;
  const total = kinds.reduce((sum, row) => sum + row.findings, 0);
  table(parent, "data_issues", [["symbol", "Symbol"], ["ts", "Time", moment], ["kind", "Kind"], ["detail", "Detail"]], issues, { total });
}
