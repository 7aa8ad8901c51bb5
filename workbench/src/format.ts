/** Numbers and dates, written as the service's own sentences write them. */

const minus = (text: string) => text.replace("-", "−");

export const whole = (value: number) => value.toLocaleString("en-US");

export const counted = (count: number, noun: string, plural = `${noun}s`) =>
  `${whole(count)} ${count === 1 ? noun : plural}`;

/** To `digits` significant figures, but with every digit before the point. Years take no comma. */
export function number(value: number, digits = 4): string {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) return minus(value.toExponential(2));
  const precision =
    size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return minus(value.toLocaleString("en-US", { ...precision, useGrouping: size >= 10_000 }));
}

/** Nothing is rounded to none or to all. */
export function percent(share: number): string {
  if (share > 0 && share <= 0.0005) return "<0.1%";
  if (share < 1 && share >= 0.9995) return ">99.9%";
  return `${(100 * share).toFixed(1)}%`;
}

/** With more digits where rounding would put it on the threshold, or across it. */
export function besideThreshold(value: number, threshold: number | null, isRisk: boolean): string {
  const scale = isRisk ? 100 : 1;
  const texts = [isRisk ? percent(value) : number(value, 3)];
  if (threshold === null || /^[<>]/.test(texts[0]!)) return texts[0]!;
  for (let more = 1; more < 9; more++)
    texts.push(isRisk ? `${(100 * value).toFixed(1 + more)}%` : number(value, 3 + more));
  const limit = Number((scale * threshold).toPrecision(12));
  const isRight = (text: string) =>
    parseFloat(text.replace("−", "-").replaceAll(",", "")) >= limit === value >= threshold;
  return texts.find(isRight) ?? texts.at(-1)!;
}

export const moment = (iso: string) =>
  new Date(iso).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const listed = (parts: string[]) => new Intl.ListFormat("en-GB").format(parts);

export const matches = (text: string, sought: string) =>
  text.toLowerCase().includes(sought.trim().toLowerCase());

/** A number as people type it, with either decimal mark. Null if it is empty, or else why it can't be read. */
export function typedNumber(text: string): number | null | Error {
  const typed = text.trim().replace("−", "-");
  if (!typed) return null;
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(typed)) {
    return new Error(
      `This could mean ${typed.replace(",", "")} or ${typed.replace(",", ".")}. Write one of those.`,
    );
  }
  const value = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(typed)
    ? Number(typed.replace(",", "."))
    : NaN;
  return Number.isFinite(value) ? value : new Error("Write a number, such as 4.1.");
}

/** A threshold, which for a risk is typed as a percentage. */
export function typedThreshold(text: string, isRisk: boolean): number | null | Error {
  const value = typedNumber(isRisk ? text.replace(/%\s*$/, "") : text);
  if (typeof value !== "number" || !isRisk) return value;
  if (value <= 0 || value >= 100) return new Error("Write a percentage above 0 and below 100.");
  return Number((value / 100).toPrecision(12));
}

export const faultOf = (typed: unknown) => (typed instanceof Error ? typed.message : undefined);

/** A result's name is one line, of up to 255 characters. */
export const asName = (text: string) => [...text.replace(/[\0-\x1f]/g, " ")].slice(0, 255).join("");
