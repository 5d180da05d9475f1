// The run's data, as packing.py wrote it.

function unpack(_key, value) {
  const text = value?.f4 ?? value?.f8;
  if (text === undefined) return value;
  const { buffer } = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return Array.from(value.f4 === undefined ? new Float64Array(buffer) : new Float32Array(buffer));
}

const DATA = JSON.parse(document.getElementById("data").textContent, unpack);
const SPEC = JSON.parse(DATA.run.spec);
const TARGET = { column: "close", kind: "return", ...SPEC.target };
const BEST = DATA.verdict.candidate;
const PRUNED = DATA.prices.length === 0;

const pluck = (rows, key) => rows.map((row) => row[key]);
const distinct = (values) => [...new Set(values)];
const range = (from, to) => Array.from({ length: to - from + 1 }, (_, i) => from + i);
const bySymbol = (rows, symbol) => rows.find((row) => row.symbol === symbol);
