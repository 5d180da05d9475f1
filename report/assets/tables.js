// Tables that sort by any column and download as CSV. A column is [key, title, format];
// one without a format holds text.

function csvField(value, format) {
  if (value === null || value === undefined) return "";
  if (format) return format === moment ? moment(value) : String(value);
  // A spreadsheet would run text that starts like a formula, even in quotes.
  const text = /^\s*[=+\-@]|^[\t\r]/.test(value) ? `'${value}` : String(value);
  return `"${text.replaceAll('"', '""')}"`;
}

function download(name, columns, rows) {
  const lines = rows.map((row) => columns.map(([key, , format]) => csvField(row[key], format)));
  const text = [columns.map(([key]) => key), ...lines].map((line) => `${line}\r\n`).join("");
  const href = URL.createObjectURL(new Blob(["\ufeff", text], { type: "text/csv" }));
  el("a", { href, download: `${name}.csv` }).click();
}

function sortedBy(rows, key, direction) {
  const order = (a, b) => (a === null) - (b === null) || direction * ((a > b) - (a < b));
  return [...rows].sort((a, b) => order(a[key], b[key]));
}

function table(parent, name, wanted, rows, { total = rows.length, mark = () => "" } = {}) {
  const columns = wanted.filter(([key]) => rows.some((row) => (row[key] ?? null) !== null));
  const className = (format) => (format ? "" : "text");
  const cell = (row, [key, , format]) =>
    el("td", { className: className(format) }, format ? format(row[key]) : String(row[key] ?? ""));
  const line = (row) => el("tr", { className: mark(row) }, ...columns.map((c) => cell(row, c)));
  const body = el("tbody", {}, ...rows.map(line));
  const heads = columns.map(([key, title, format]) => {
    const head = el("th", { className: className(format) }, el("button", {}, title));
    head.onclick = () => {
      const direction = head.ariaSort === "descending" ? 1 : -1;
      for (const other of heads) other.ariaSort = null;
      head.ariaSort = direction > 0 ? "ascending" : "descending";
      body.replaceChildren(...sortedBy(rows, key, direction).map(line));
    };
    return head;
  });
  const whole = el("table", { id: `table-${name}` }, el("thead", {}, el("tr", {}, ...heads)), body);
  add(parent, "div", { className: "scroll" }, whole);
  const size =
    total > rows.length
      ? `${count(rows.length)} of ${count(total)} rows. All are in the table ${name}.`
      : rows.length > 12 && plural(total, "row");
  const save = el("button", { onclick: () => download(name, columns, rows) }, "Download CSV");
  add(parent, "div", { className: "under" }, el("span", {}, size), save);
}

const metricColumn = (key) => [key, ...METRICS[key].slice(0, 2)];
