// Numbers, times and lists, as people read them. Times are in the browser's zone.

export const MINUTE = 60000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** @param {number} value */
export function whole(value) {
  return Math.round(value).toLocaleString();
}

/**
 * Keeps two figures of a small amount.
 * @param {number} value
 */
export function amount(value) {
  return value >= 10 ? whole(value) : value.toLocaleString([], { maximumSignificantDigits: 2 });
}

/** @param {number} fraction */
export function percent(fraction) {
  return `${Math.round(100 * fraction)}%`;
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} size */
export function bytes(size) {
  const power = Math.min(5, Math.floor(Math.log2(Math.max(size, 1)) / 10));
  return `${amount(size / 1024 ** power)} ${["bytes", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

/**
 * "45s", "12m", "3h 20m", "2d 4h".
 * @param {number} seconds
 */
export function duration(seconds) {
  if (seconds < 59.5) return `${Math.round(Math.max(seconds, 0))}s`;
  const minutes = Math.round(seconds / 60);
  if (minutes < 60) return `${minutes}m`;
  const [large, small] =
    minutes < 1440
      ? [`${Math.floor(minutes / 60)}h`, `${minutes % 60}m`]
      : [`${Math.floor(minutes / 1440)}d`, `${Math.floor(minutes / 60) % 24}h`];
  return small.startsWith("0") ? large : `${large} ${small}`;
}

/** @param {string | number | Date} time */
export function clock(time, withSeconds = false) {
  return new Date(time).toTimeString().slice(0, withSeconds ? 8 : 5);
}

/**
 * With its year, unless that is this one.
 * @param {string | number | Date} time
 */
export function day(time, withYear = new Date(time).getFullYear() !== new Date().getFullYear()) {
  return new Date(time).toLocaleDateString([], {
    weekday: "short",
    day: "numeric",
    month: "short",
    year: withYear ? "numeric" : undefined,
  });
}

/**
 * "2031-03-09".
 * @param {Date} date
 */
export function isoDay(date) {
  return [date.getFullYear(), date.getMonth() + 1, date.getDate()]
    .map((part) => String(part).padStart(2, "0"))
    .join("-");
}

/** Such as "Europe/Berlin". */
export function zoneName() {
  return Intl.DateTimeFormat().resolvedOptions().timeZone;
}

/**
 * With its day, unless that is today.
 * @param {string | number | Date} time
 */
export function moment(time, withSeconds = false) {
  const isToday = new Date(time).toDateString() === new Date().toDateString();
  return `${isToday ? "" : `${day(time)}, `}${clock(time, withSeconds)}`;
}

/** @param {string | number | Date} from @param {string | number | Date} until */
export function period(from, until) {
  const isOneDay = day(from) === day(new Date(until).getTime() - 1);
  return `${day(from)}, ${clock(from)} – ${isOneDay ? "" : `${day(until)}, `}${clock(until)}`;
}

/** @param {string} from @param {string} to */
export function secondsBetween(from, to) {
  return (Date.parse(to) - Date.parse(from)) / 1000;
}

/** @param {string} text */
export function sentence(text) {
  // Not a name such as n12 or /scratch.
  return text.replace(/^[a-z](?=[a-z]*[ ,])/, (first) => first.toUpperCase());
}

/**
 * "n[1-3,7]".
 * @param {string[]} names
 */
export function foldHosts(names) {
  /** @type {Map<string, string[][]>} */
  const runsByStem = new Map();
  for (const name of [...names].sort((a, b) => a.localeCompare(b, "en", { numeric: true }))) {
    const digits = name.match(/\d*$/)?.[0] ?? "";
    const stem = digits ? name.slice(0, -digits.length) : `${name} `;
    const runs = runsByStem.get(stem) ?? [];
    runsByStem.set(stem, runs);
    const run = runs[runs.length - 1];
    if (run && String(Number(run[1]) + 1).padStart(run[1].length, "0") === digits) run[1] = digits;
    else runs.push([digits, digits]);
  }
  return [...runsByStem]
    .map(([stem, runs]) => {
      const list = runs
        .map(([first, last]) => (first === last ? first : `${first}-${last}`))
        .join();
      return /\D/.test(list) ? `${stem}[${list}]` : stem.trim() + list;
    })
    .join();
}

/**
 * "27", or "27_3" in an array.
 * @param {JobBasics} job
 */
export function jobLabel(job) {
  return job.array_id === null ? String(job.id) : `${job.array_id}_${job.array_index}`;
}

/** @template T @param {T[]} items @param {(item: T) => number} value */
export function sum(items, value) {
  return items.reduce((total, item) => total + value(item), 0);
}
