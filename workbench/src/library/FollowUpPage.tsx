import type { ComponentChild } from "preact";
import { addressOf } from "../api/kinds";
import { titleOf, type Listed } from "../api/results";
import { Loaded } from "../components/Loaded";
import { Page } from "../components/Page";
import { asName } from "../format";
import { useLoad } from "../hooks/useLoad";

interface Props<T> {
  title: string;
  lead: string;
  fetch: () => Promise<T>;
  /** `name` is for what the form makes. */
  children: (source: T, name: string) => ComponentChild;
}

/** A form that makes something more from a study or a model. */
export function FollowUpPage<T extends Listed>({ title, lead, fetch, children }: Props<T>) {
  return (
    <Loaded of={useLoad(fetch)}>
      {(source) => (
        <Page title={title} lead={lead} above={<a href={addressOf(source.id)}>{titleOf(source)}</a>}>
          <div class="card">{children(source, asName(`${title}: ${titleOf(source)}`))}</div>
        </Page>
      )}
    </Loaded>
  );
}
