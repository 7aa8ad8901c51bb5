import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";

/** Fields that most don't need. They open by themselves once they are `used`, as by a remedy. */
export function More(props: { title: string; used: unknown; children: ComponentChildren }) {
  const used = Boolean(props.used);
  const [open, setOpen] = useState(used);
  useEffect(() => void (used && setOpen(true)), [used]);
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{props.title}</summary>
      {open && props.children}
    </details>
  );
}
