import { useRef, useState } from "preact/hooks";
import { problemOf, type Problem } from "../api/client";

export interface Action {
  busy: boolean;
  problem?: Problem;
  run: (work: () => Promise<unknown>) => Promise<void>;
}

/** Work that the user starts. A second click while it runs does nothing. */
export function useAction(): Action {
  const [state, setState] = useState<{ busy: boolean; problem?: Problem }>({ busy: false });
  const running = useRef(false);
  async function run(work: () => Promise<unknown>) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    try {
      await work();
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, problem: problemOf(error) });
    }
    running.current = false;
  }
  return { ...state, run };
}
