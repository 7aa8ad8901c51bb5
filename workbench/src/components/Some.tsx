import type { ComponentChild } from "preact";
import { useState } from "preact/hooks";
import { whole } from "../format";

/** The first items of a long list, and a button for more. */
export function Some<T>(props: { of: T[]; first: number; children: (shown: T[]) => ComponentChild }) {
  const [most, setMost] = useState(props.first);
  const left = props.of.length - most;
  return (
    <>
      {props.children(props.of.slice(0, most))}
      {left > 0 && (
        <p class="more">
          <span>{whole(left)} more aren’t shown.</span>
          <button type="button" onClick={() => setMost(most + 200)}>
            Show more
          </button>
        </p>
      )}
    </>
  );
}
