import type { Schemas } from "../api/client";

/** What a value scores on the card. */
export function pointsFor(
  { bands }: { bands: Schemas["Band"][] },
  cell: number | string | null,
): number | undefined {
  return bands.find(({ missing, levels, low, high }) =>
    cell === null || missing
      ? cell === null && missing
      : typeof cell === "string"
        ? levels?.includes(cell)
        : cell >= (low ?? -Infinity) && cell < (high ?? Infinity),
  )?.points;
}
