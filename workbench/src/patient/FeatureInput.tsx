import type { Schemas } from "../api/client";
import { asOptions, SelectField, TextField } from "../components/Fields";
import { faultOf, number, typedNumber } from "../format";

export type Feature = Schemas["ModelFeature"];

export const cellOf = (feature: Feature, typed = "") =>
  feature.levels ? (feature.levels.includes(typed) ? typed : null) : typedNumber(typed);

export function FeatureInput(props: { feature: Feature; value: string; onChange: (value: string) => void }) {
  const { name, title, unit, levels, low, high } = props.feature;
  const label = title ?? name;
  if (levels) return <SelectField {...props} label={label} none="Not known" options={asOptions(levels)} />;
  const typed = typedNumber(props.value);
  const range = low !== null && high !== null && `${number(low)} to ${number(high)}`;
  const outside = range && typeof typed === "number" && (typed < low || typed > high);
  return (
    <TextField
      {...props}
      label={label}
      numeric
      signed={(low ?? -1) < 0}
      unit={unit}
      fault={faultOf(typed)}
      hint={outside ? <strong class="outside">Outside the {range} seen</strong> : range && `Seen: ${range}`}
    />
  );
}
