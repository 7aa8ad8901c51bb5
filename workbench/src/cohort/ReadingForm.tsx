/** Setting any option of an upload by hand. */
import { useState } from "preact/hooks";
import type { Options } from "../api/remedies";
import { asOptions, ListField, SelectField, TextField, Tick } from "../components/Fields";
import { Form } from "../components/Form";
import { More } from "../components/More";
import { listed } from "../format";
import { codesOf, toggled } from "../lists";
import { COLUMN_OPTIONS, COLUMN_TYPES, FILE_OPTIONS } from "./readingOptions";
import type { Change } from "./useUpload";

interface Props {
  sent: Options;
  /** A file that was refused has none. */
  columns?: string[];
  onSubmit: (change: Change) => void;
}

export function ReadingForm({ sent, columns, onSubmit }: Props) {
  const [draft, setDraft] = useState<Record<string, string[]>>({});
  const [column, setColumn] = useState("");
  const given = (name: string) => draft[name] ?? codesOf(sent[name]);
  const change = (changed: typeof draft) => setDraft({ ...draft, ...changed });
  const isOwn = (entry: string) => entry.startsWith(`${column}:`);
  const changed = Object.keys(draft).filter((name) => `${draft[name]}` !== `${codesOf(sent[name])}`);
  const changes = changed.map((name) => {
    const label =
      (FILE_OPTIONS[name] ?? COLUMN_OPTIONS[name])?.label ?? COLUMN_TYPES.find(([own]) => own === name)?.[1];
    return `${label ?? "As written"}: ${given(name).join("; ") || "not set"}`;
  });
  const submit = async () =>
    onSubmit({
      label: listed(changes),
      options: Object.fromEntries(changed.map((name) => [name, draft[name]])),
    });
  return (
    <div class="card brief">
      <More title="Read the file otherwise" used={false}>
        <Form long button="Read it again" ready={changed.length > 0} onSubmit={submit}>
          <p class="about">This makes a new cohort. Whatever is left empty is worked out from the file.</p>
          <fieldset class="entry">
            <legend>One column at a time</legend>
            {columns ? (
              <SelectField
                label="The column to change"
                none="Choose…"
                options={asOptions(columns)}
                value={column}
                onChange={setColumn}
              />
            ) : (
              <TextField
                label="The column to change"
                hint="As the file names it"
                value={column}
                onChange={setColumn}
              />
            )}
            {column && (
              <div class="fields" key={column}>
                <SelectField
                  label="Its type"
                  none="As its cells show"
                  options={COLUMN_TYPES}
                  value={COLUMN_TYPES.find(([type]) => given(type).includes(column))?.[0] ?? ""}
                  onChange={(chosen) =>
                    change(
                      Object.fromEntries(
                        COLUMN_TYPES.map(([type]) => [type, toggled(given(type), [column], type === chosen)]),
                      ),
                    )
                  }
                />
                {Object.entries(COLUMN_OPTIONS).map(([name, option]) => (
                  <OptionField
                    {...option}
                    value={given(name)
                      .filter(isOwn)
                      .map((entry) => entry.slice(column.length + 1))}
                    onChange={(values) =>
                      change({
                        [name]: [
                          ...given(name).filter((one) => !isOwn(one)),
                          ...values.map((one) => `${column}:${one}`),
                        ],
                      })
                    }
                  />
                ))}
                <Tick
                  checked={given("as_written").includes(column)}
                  onChange={(on) => change({ as_written: toggled(given("as_written"), [column], on) })}
                >
                  Its doubtful cells are right
                </Tick>
              </div>
            )}
          </fieldset>
          <div class="fields">
            {Object.entries(FILE_OPTIONS).map(([name, option]) => (
              <OptionField
                {...option}
                value={given(name)}
                onChange={(values) => change({ [name]: values })}
              />
            ))}
          </div>
          <p class="hint" role="status">
            {changed.length > 0 && `To be changed. ${changes.join(". ")}.`}
          </p>
        </Form>
      </More>
    </div>
  );
}

function OptionField(
  props: (typeof FILE_OPTIONS)[string] & { value: string[]; onChange: (value: string[]) => void },
) {
  if (props.list) return <ListField {...props} />;
  const one = {
    ...props,
    value: props.value[0] ?? "",
    onChange: (text: string) => props.onChange(text ? [text] : []),
  };
  return props.choices ? (
    <SelectField {...one} none="Not set" options={props.choices} />
  ) : (
    <TextField {...one} />
  );
}
