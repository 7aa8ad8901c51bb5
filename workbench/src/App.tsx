import type { ComponentChild } from "preact";
import { useEffect, useErrorBoundary, useLayoutEffect, useState } from "preact/hooks";
import { answer, api, localProblem, problemOf, type Problem } from "./api/client";
import { signInFromAddress } from "./api/signIn";
import { Loaded } from "./components/Loaded";
import { Page } from "./components/Page";
import { ProblemNote } from "./components/Notes";
import { Shell } from "./components/Shell";
import { useLoad } from "./hooks/useLoad";
import { useAddress } from "./router";
import { routeFor } from "./routes";
import { SignIn } from "./screens/SignIn";
import { KEY_CHANGED, Session, storedKey } from "./session";

export function App() {
  const [key, setKey] = useState(storedKey);
  const [wasIn, setWasIn] = useState(false);
  const [arriving, setArriving] = useState(false);
  const [failure, setFailure] = useState<Problem>();
  useLayoutEffect(() => {
    const follow = () => (setKey(storedKey()), setFailure(undefined));
    function arrive() {
      const signingIn = signInFromAddress();
      if (signingIn) setArriving(true);
      signingIn?.catch((error) => setFailure(problemOf(error))).finally(() => setArriving(false));
    }
    addEventListener(KEY_CHANGED, follow);
    addEventListener("hashchange", arrive);
    arrive();
    return () => (removeEventListener(KEY_CHANGED, follow), removeEventListener("hashchange", arrive));
  }, []);
  useEffect(() => void (key && setWasIn(true)), [key]);
  if (arriving) return <main class="narrow waiting">Signing in…</main>;
  return key ? (
    <SignedIn key={key} onSignOut={() => setWasIn(false)} />
  ) : (
    <SignIn turnedAway={wasIn} failure={failure} />
  );
}

function SignedIn({ onSignOut }: { onSignOut: () => void }) {
  const address = useAddress();
  const session = useLoad(() => answer(api.GET("/v1/key")));
  if (!session.value) return <main class="narrow">{<Loaded of={session}>{() => null}</Loaded>}</main>;
  const { tab, screen } = routeFor(address, session.value.role === "write");
  return (
    <Session.Provider value={session.value}>
      <Shell tab={tab} onSignOut={onSignOut}>
        <Screen key={`${address.path}?${address.query}`}>{screen}</Screen>
      </Shell>
    </Session.Provider>
  );
}

function Screen({ children }: { children: ComponentChild }) {
  const [error] = useErrorBoundary(console.error);
  if (!error) return <>{children}</>;
  return (
    <Page title="This screen can’t be shown">
      <ProblemNote problem={localProblem("A fault in the workbench", `Nothing was lost. ${error}`)} />
    </Page>
  );
}
