/** Labelled controls. */
import type { ComponentChild, ComponentChildren } from "preact";
import { useId } from "preact/hooks";

interface Labelled {
  label: string;
  hint?: ComponentChild;
  fault?: string;
}

interface Described {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

function Field({
  label,
  hint,
  fault,
  children,
}: Labelled & { children: (own: Described) => ComponentChild }) {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": `${id}-hint`, "aria-invalid": Boolean(fault) })}
      <p id={`${id}-hint`} class={fault ? "hint fault" : "hint"}>
        {fault ?? hint}
      </p>
    </div>
  );
}

interface TextProps extends Labelled {
  value: string;
  onChange: (value: string) => void;
  unit?: string | null;
  numeric?: boolean;
  /** A phone's number pad has no minus. */
  signed?: boolean;
  secret?: boolean;
  required?: boolean;
  maxLength?: number;
}

export function TextField(props: TextProps) {
  return (
    <Field {...props}>
      {(own) => (
        <span class={props.numeric ? "with-unit numeric" : "with-unit"}>
          <input
            {...own}
            {...(props.secret ? { type: "password" } : { type: "text" })}
            inputMode={props.numeric && !props.signed ? "decimal" : undefined}
            autocomplete="off"
            spellcheck={false}
            required={props.required}
            maxLength={props.maxLength ?? 255}
            aria-describedby={`${own.id}-unit ${own["aria-describedby"]}`}
            value={props.value}
            onInput={(event) => props.onChange(event.currentTarget.value)}
          />
          <span id={`${own.id}-unit`} class="unit">
            {props.unit}
          </span>
        </span>
      )}
    </Field>
  );
}

export type Option<T> = readonly [value: T, label: string, hint?: string];
export const asOptions = (names: string[]) => names.map((name): Option<string> => [name, name]);

interface ChoiceProps<T> extends Labelled {
  value: T | "";
  options: readonly Option<T>[];
  onChange: (value: T) => void;
}

/** With `none`, that is a choice too, whose value is empty. */
export function SelectField<T extends string>(props: ChoiceProps<T> & { none?: string }) {
  const chosen = props.options.some(([value]) => value === props.value);
  return (
    <Field {...props}>
      {(own) => (
        <select
          {...own}
          required={!props.none}
          value={chosen ? props.value : ""}
          onChange={(event) => props.onChange(event.currentTarget.value as T)}
        >
          {(props.none || !chosen) && <option value="">{props.none ?? "Choose…"}</option>}
          {props.options.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function RadioField<T extends string>(props: ChoiceProps<T>) {
  const name = useId();
  return (
    <fieldset class="field">
      <legend>{props.label}</legend>
      {props.options.map(([value, label, hint]) => (
        <label class="choice" key={value}>
          <input
            type="radio"
            name={name}
            checked={value === props.value}
            onChange={() => props.onChange(value)}
          />
          <span>
            {label} {hint && <small>{hint}</small>}
          </span>
        </label>
      ))}
    </fieldset>
  );
}

interface TickProps {
  checked: boolean;
  disabled?: boolean;
  onChange: (checked: boolean) => void;
  children: ComponentChildren;
}

export function Tick({ checked, disabled, onChange, children }: TickProps) {
  return (
    <label class="choice">
      <input
        type="checkbox"
        checked={checked}
        disabled={disabled}
        onChange={(event) => onChange(event.currentTarget.checked)}
      />
      <span>{children}</span>
    </label>
  );
}
