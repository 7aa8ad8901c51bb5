import type { ComponentChild } from "preact";
import { Step } from "../components/Form";
import { Loaded } from "../components/Loaded";
import { useLoad } from "../hooks/useLoad";
import { forward } from "../router";
import { CohortField } from "./CohortField";
import { fetchCohort, type Cohort } from "./columns";

interface Props {
  /** The screen's own, to which the cohort's id is added. */
  address: string;
  id: string | null;
  children: (cohort: Cohort) => ComponentChild;
}

/** A form's first step, and then the rest of it. */
export function WithCohort({ address, id, children }: Props) {
  const cohort = useLoad(async () => (id ? fetchCohort(id) : null));
  return (
    <div class="steps">
      <Step title="Which patients?">
        <CohortField
          label="Cohort"
          value={id ?? ""}
          onChange={(chosen) => forward(`${address}?cohort=${chosen}`)}
        />
      </Step>
      <Loaded of={cohort}>{(value) => value && children(value)}</Loaded>
    </div>
  );
}
