import { listCohorts, titleOf } from "../api/results";
import { SelectField } from "../components/Fields";
import { Loaded } from "../components/Loaded";
import { counted, moment } from "../format";
import { useLoad } from "../hooks/useLoad";

interface Props {
  label: string;
  value: string;
  onChange: (id: string) => void;
  except?: string;
  none?: string;
  hint?: string;
  at?: string;
}

export function CohortField({ except, hint, ...field }: Props) {
  return (
    <Loaded of={useLoad(listCohorts)}>
      {(all) => (
        <SelectField
          {...field}
          options={all
            .filter((one) => one.id !== except)
            .map((one) => [
              one.id,
              `${titleOf(one)} · ${counted(one.row_count, "row")} · ${moment(one.created_at)}`,
            ])}
          hint={
            <>
              {hint} If yours isn’t listed, <a href="#/cohorts">upload it</a> first.
            </>
          }
        />
      )}
    </Loaded>
  );
}
