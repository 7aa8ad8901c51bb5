/** Addresses are in the fragment, so that none reaches a server's log and any path prefix works. */
import { useEffect, useState } from "preact/hooks";

export interface Address {
  path: string;
  query: URLSearchParams;
}

function current(): Address {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path || "/", query: new URLSearchParams(query) };
}

export function useAddress(): Address {
  const [address, setAddress] = useState(current);
  useEffect(() => {
    const follow = () => setAddress(current());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return address;
}

export const go = (address: string) => location.assign(address);

/** The back button then passes over this screen. */
export const forward = (address: string) => location.replace(address);
