/** Labelled controls. */
import { createContext, type ComponentChild, type ComponentChildren } from "preact";
import { useContext, useId, useState } from "preact/hooks";
import type { Problem } from "../api/client";
import { toggled } from "../lists";
import { useWording } from "../wording";

/** Why the form's request is refused. */
export const Refusal = createContext<Problem | null | undefined>(undefined);

/** What is wrong with this part of the request, or with anything in it. */
export function useFault(at?: string): string | undefined {
  const [refusal, word] = [useContext(Refusal), useWording()];
  const found = at && refusal?.errors.find(({ pointer }) => `${pointer}/`.startsWith(`${at}/`));
  return found ? word(found.detail, Boolean(refusal!.remedies?.length)) : undefined;
}

interface Labelled {
  label: string;
  hint?: ComponentChild;
  fault?: string;
  /** The JSON pointer of what it sets in the request. */
  at?: string;
}

interface Described {
  id: string;
  "aria-describedby": string;
  "aria-invalid": boolean;
}

function Field(props: Labelled & { children: (own: Described) => ComponentChild }) {
  const { label, hint, children } = props;
  const [id, refused] = [useId(), useFault(props.at)];
  const fault = props.fault ?? refused;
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

const entriesOf = (text: string) => text.split(";").flatMap((one) => one.trim() || []);

/** Semicolons part the entries, since a comma may be a decimal mark. */
export function ListField(
  props: Labelled & { unit?: string; value: string[]; onChange: (value: string[]) => void },
) {
  const [typed, setTyped] = useState("");
  const given = props.value.join("; ");
  return (
    <TextField
      {...props}
      maxLength={10_000}
      value={entriesOf(typed).join("; ") === given ? typed : given}
      onChange={(text) => (setTyped(text), props.onChange(entriesOf(text)))}
    />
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
  const gone = Boolean(props.value) && !chosen;
  return (
    <Field {...props} fault={gone ? "What was chosen here is no longer at hand. Choose again." : props.fault}>
      {(own) => (
        <select
          {...own}
          required={!props.none}
          value={props.value}
          onChange={(event) => props.onChange(event.currentTarget.value as T)}
        >
          {gone && <option value={props.value}>(No longer at hand)</option>}
          {(props.none || !props.value) && <option value="">{props.none ?? "Choose…"}</option>}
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
  const [name, fault] = [useId(), useFault(props.at)];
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
      <p class="hint fault">{fault}</p>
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

export function TicksField<T extends string>(
  props: Labelled & { value: T[]; options: readonly Option<T>[]; onChange: (value: T[]) => void },
) {
  const refused = useFault(props.at);
  const fault = props.fault ?? refused;
  return (
    <fieldset class="field">
      <legend>{props.label}</legend>
      <div class="ticks">
        {props.options.map(([value, label, hint]) => (
          <Tick
            key={value}
            checked={props.value.includes(value)}
            onChange={(on) => props.onChange(toggled(props.value, [value], on) as T[])}
          >
            {label} {hint && <small>{hint}</small>}
          </Tick>
        ))}
      </div>
      <p class={fault ? "hint fault" : "hint"}>{fault ?? props.hint}</p>
    </fieldset>
  );
}
