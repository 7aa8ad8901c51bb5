import { useEffect, useState } from "preact/hooks";
import { problemOf, type Problem } from "../api/client";

export interface Load<T> {
  value?: T;
  problem?: Problem;
  reload: () => void;
}

/** What `load` gives for this `key`. Another key's answer is never shown, and a reload keeps the old one meanwhile. */
export function useLoad<T>(load: () => Promise<T>, key = "", delay = 0): Load<T> {
  const [state, setState] = useState<{ key: string; value?: T; problem?: Problem }>();
  const [round, setRound] = useState(0);
  useEffect(() => {
    let wanted = true;
    const timer = setTimeout(
      () =>
        load().then(
          (value) => wanted && setState({ key, value }),
          (error) => wanted && setState({ key, problem: problemOf(error) }),
        ),
      delay,
    );
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, round]);
  return { ...(state?.key === key ? state : {}), reload: () => setRound((before) => before + 1) };
}
