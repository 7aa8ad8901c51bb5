import type { Schemas } from "../api/client";
import { asOptions, SelectField, TextField } from "../components/Fields";
import { counted, faultOf, number, typedNumber } from "../format";

export type Feature = Schemas["ModelFeature"];

export const cellOf = (feature: Feature, typed = "") =>
  feature.levels ? (feature.levels.includes(typed) ? typed : null) : typedNumber(typed);

interface Props {
  feature: Feature;
  value: string;
  onChange: (value: string) => void;
  /** What the value scores, on a score's form. */
  points?: number;
  /** What the answer says of this value. */
  remark?: string;
}

export function FeatureInput({ feature, points, remark, ...field }: Props) {
  const { name, title, unit, levels, low, high } = feature;
  const typed = levels ? null : typedNumber(field.value);
  const range = low !== null && high !== null && `${number(low)} to ${number(high)}`;
  const outside = range && typeof typed === "number" && (typed < low || typed > high);
  const hint = (
    <>
      {points !== undefined && <strong class="points">{counted(points, "point").replace("-", "−")}</strong>}
      {remark && <strong class="outside">{remark}. </strong>}
      {outside ? <strong class="outside">Outside the {range} seen</strong> : range && `Seen: ${range}`}
    </>
  );
  const shared = { ...field, label: title ?? name, hint };
  if (levels) return <SelectField {...shared} none="Not known" options={asOptions(levels)} />;
  return <TextField {...shared} numeric signed={(low ?? -1) < 0} unit={unit} fault={faultOf(typed)} />;
}
