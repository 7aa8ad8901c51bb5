import { TextField } from "../components/Fields";
import { faultOf, typedThreshold } from "../format";

interface Props {
  value: string;
  isRisk: boolean;
  hint: string;
  onChange: (value: string) => void;
}

export function ThresholdField({ value, isRisk, hint, onChange }: Props) {
  const typed = typedThreshold(value, isRisk);
  const tiny = isRisk && typeof typed === "number" && typed < 0.01;
  return (
    <TextField
      label={`The ${isRisk ? "risk" : "value"} at which you would act`}
      numeric
      at="/threshold"
      signed={!isRisk}
      unit={isRisk ? "%" : ""}
      hint={tiny ? "That is less than 1 in 100. For one patient in five, write 20." : hint}
      fault={faultOf(typed)}
      {...{ value, onChange }}
    />
  );
}
