// Numbers and times as text.

const DAY = 86400;
const BYTE_UNITS = [[1e12, "TB"], [1e9, "GB"], [1e6, "MB"], [1e3, "kB"], [1, "B"]];
const MEMORY_UNITS = [[2 ** 40, "TiB"], [2 ** 30, "GiB"], [2 ** 20, "MiB"], [2 ** 10, "KiB"], [1, "B"]];
const TIME_UNITS = [[DAY, "d"], [3600, "h"], [60, "min"], [1, "s"]];

const digits = (count) => (value) => +value.toPrecision(count);

/** `value` in the largest of `units`, pairs of size and name, that it fills once rounded: 999.9 kB is 1 MB. */
function scaled(value, units, round = digits(3)) {
  const fills = ([size], index) => {
    const [smaller] = units[index + 1] ?? [size];
    return round(value / smaller) >= round(size / smaller);
  };
  const [size, name] = units.find(fills) ?? units.at(-1);
  return `${round(value / size)}\u00a0${name}`;
}

const number = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const exactly = (count) => count.toLocaleString("en");
const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;
const bytes = (count) => scaled(Math.round(count), BYTE_UNITS);
const memory = (count) => scaled(count, MEMORY_UNITS, (value) => (value < 1000 ? digits(3) : Math.round)(value));

/** A third digit would show only the jitter of the sampling, as in 7.99/s. */
const rate = (perSecond) => `${number(digits(2)(perSecond))}/s`;
const byteRate = (perSecond) => `${bytes(perSecond)}/s`;

/** Never rounds some to none, or most to all. */
function percent(part, whole) {
  if (!whole) return "–";
  if (part > 0 && part < whole / 1000) return "<0.1%";
  if (part < whole && whole - part < whole / 1000) return ">99.9%";
  return `${+((100 * part) / whole).toFixed(1)}%`;
}

const duration = (seconds) => scaled(seconds, [...TIME_UNITS, [1e-3, "ms"], [1e-6, "µs"]]);
const roughly = (seconds) => scaled(seconds, TIME_UNITS, Math.round);
const timeSpan = (seconds) => (seconds < 2 * DAY ? roughly(seconds) : `${Math.floor(seconds / DAY)} days`);
const fromNow = (seconds) => (seconds < 1 ? "now" : `in ${timeSpan(seconds)}`);
const ago = (seconds) => (seconds < 1 ? "just now" : `${timeSpan(seconds)} ago`);
const inTheLast = (seconds) => `in the last ${roughly(Math.max(1, seconds))}`;

/** A Unix time, written as `twostep check` writes it. */
const date = (time) => `${new Date(1000 * time).toISOString().slice(0, 16).replace("T", " ")} UTC`;

const sentence = (fragment) => `${fragment[0].toUpperCase()}${fragment.slice(1)}.`;
