import { useRef } from "preact/hooks";

export function FileButton(props: { primary?: boolean; onFile: (file: File) => void; children: string }) {
  const input = useRef<HTMLInputElement>(null);
  function take(chosen: HTMLInputElement) {
    const file = chosen.files?.[0];
    chosen.value = "";
    if (file) props.onFile(file);
  }
  return (
    <>
      <button type="button" class={props.primary ? "primary" : ""} onClick={() => input.current?.click()}>
        {props.children}
      </button>
      <input ref={input} type="file" hidden onChange={(event) => take(event.currentTarget)} />
    </>
  );
}
