import type { ComponentChild } from "preact";
import { addressOf } from "../api/kinds";
import { placeOf, type Listed } from "../api/results";
import { TextField } from "../components/Fields";
import { Loaded } from "../components/Loaded";
import { Page } from "../components/Page";
import { asName } from "../format";
import { useDraft } from "../hooks/useDraft";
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
  const [{ typedName }, change] = useDraft({ typedName: "" });
  const load = useLoad(async () => {
    const source = await fetch();
    return { source, of: (await placeOf(source)).title };
  });
  return (
    <Loaded of={load}>
      {({ source, of }) => {
        const name = asName(typedName.trim() || `${title}: ${of}`);
        return (
          <Page title={title} lead={lead} above={<a href={addressOf(source.id)}>{of}</a>}>
            <div class="card">
              <TextField
                label="Its name (optional)"
                hint={`It will be “${name}”.`}
                value={typedName}
                onChange={(typedName) => change({ typedName })}
              />
              {children(source, name)}
            </div>
          </Page>
        );
      }}
    </Loaded>
  );
}
