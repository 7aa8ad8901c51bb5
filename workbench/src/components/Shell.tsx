import type { ComponentChildren } from "preact";
import { signOut } from "../api/signIn";
import { sentFiles } from "../api/upload";
import { storedSessions, storeKey, useSession } from "../session";

const TABS = {
  cohorts: "Cohorts",
  studies: "Studies",
  patient: "Patient",
  models: "Own models",
  library: "Library",
  jobs: "Jobs",
};
export type Tab = keyof typeof TABS;

export const Brand = () => (
  <span class="brand">
    <img src="workbench/icon.svg" alt="" width={26} height={26} />
    plurisk
  </span>
);

export function Shell(props: { tab?: Tab; onSignOut: () => void; children: ComponentChildren }) {
  const { workspace, role, person } = useSession();
  const sessions = storedSessions();
  function change(to: string) {
    sentFiles.clear();
    location.assign("#/");
    storeKey(sessions[to]!);
  }
  function leave() {
    props.onSignOut();
    sentFiles.clear();
    signOut();
  }
  return (
    <>
      <header class="top">
        <button class="skip" onClick={() => document.querySelector("h1")?.focus()}>
          Skip to the content
        </button>
        <Brand />
        <nav aria-label="Main">
          {Object.entries(TABS).map(([tab, label]) => (
            <a href={`#/${tab}`} aria-current={tab === props.tab ? "page" : undefined}>
              {label}
            </a>
          ))}
        </nav>
        <span class="who">
          <span class="workspace">
            {person && `${person} · `}
            {Object.keys(sessions).length > 1 ? (
              <select
                aria-label="Workspace"
                value={workspace}
                onChange={(event) => change(event.currentTarget.value)}
              >
                {Object.keys(sessions).map((name) => (
                  <option>{name}</option>
                ))}
              </select>
            ) : (
              workspace
            )}
            {role === "read" && " · read only"}
          </span>
          <button class="link" onClick={leave}>
            Sign out
          </button>
        </span>
      </header>
      <main>{props.children}</main>
      <footer>
        plurisk is analysis software, not a certified medical device. <a href="docs">API docs</a>
      </footer>
    </>
  );
}
