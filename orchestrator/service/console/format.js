// Numbers, times and names as text.

export const number = (value) => Number(value).toLocaleString("en");

export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const tokens = (usage) => `${usage.estimated ? "≈ " : ""}${number(usage.total_tokens)}`;

/** Prices are in the operator's currency, which the server doesn't name. */
export function cost(usage) {
  const digits = usage.cost < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 };
  return usage.cost === null ? "–" : Number(usage.cost).toLocaleString("en", digits);
}

export function duration(milliseconds) {
  const seconds = milliseconds / 1000;
  if (seconds < 1) return `${Math.round(milliseconds)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${Math.floor(seconds % 60)} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const moment = (time) => MOMENT.format(new Date(time));

export const shorten = (text, limit) => (text.length > limit ? `${text.slice(0, limit)}…` : text);

export const capital = (word) => word[0].toUpperCase() + word.slice(1);

/** A goal without the plan's notation for references. */
export const plainGoal = (goal) => goal.replace(/\$\{([^}]*)\}/g, "‹$1›");

/** The fan-out that an item such as `each[3]` belongs to; any other task as it is. */
export const wholeTask = (id) => id?.split("[")[0];
