// Values as text. An unknown value is a dash.

const known = (format) => (value) => (Number.isFinite(value) ? format(value) : "–");
const signed = (text) => (text.startsWith("-") || Number(text) === 0 ? text : `+${text}`);

const count = known((value) => value.toLocaleString("en"));
const fixed = (digits) =>
  known((value) => (Math.abs(value) < 1e7 ? value.toFixed(digits) : value.toExponential(1)));
const share = known((value) => `${fixed(1)(100 * value)}%`);
const gain = known((value) => `${signed(fixed(1)(100 * value))}%`);
const pValue = known((value) => (value < 0.001 ? "<0.001" : value.toFixed(3)));
const amount = known((value) => {
  if (value && Math.abs(value) < 1e-4) return value.toExponential(3);
  const digits = { minimumSignificantDigits: 5, maximumSignificantDigits: 5 };
  return value.toLocaleString("en", Math.abs(value) < 1e4 ? digits : { maximumFractionDigits: 0 });
});
// A heavily shrunk model can win by a hair, which must not print as zero.
const skill = known((value) => {
  const digits = value && Math.abs(value) < 1e-4 ? 4 : 2;
  return `${signed(fixed(digits)(100 * value))}%`;
});
const moment = known((ms) =>
  new Date(ms).toISOString().slice(0, 19).replace("T", " ").replace(/( 00:00)?:00$/, ""),
);
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const foldName = (fold) => (fold < 0 ? "holdout" : `fold ${fold}`);

/** For a format as Python writes it: the function, and the tick format of an axis. */
function formats(spec) {
  const digits = Number(spec.at(-2));
  if (spec.endsWith("g")) return [amount];
  if (spec.endsWith("f")) return [fixed(digits)];
  return [spec.startsWith("+") ? skill : known((value) => `${fixed(digits)(100 * value)}%`), "~%"];
}
const METRICS = Object.fromEntries(DATA.metrics.map(([key, title, spec]) => [key, [title, ...formats(spec)]]));
const RANK_BY = SPEC.score?.rank_by ?? "skill";
