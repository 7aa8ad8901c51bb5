import { useState } from "preact/hooks";
import { answer, api, authorization, localProblem, Refused, type Problem } from "../api/client";
import { goToProvider, hasProvider } from "../api/signIn";
import { TextField } from "../components/Fields";
import { Form } from "../components/Form";
import { ProblemNote } from "../components/Notes";
import { Page } from "../components/Page";
import { Brand } from "../components/Shell";
import { useAction } from "../hooks/useAction";
import { useLoad } from "../hooks/useLoad";
import { storeKey } from "../session";

export function SignIn({ turnedAway, failure }: { turnedAway: boolean; failure?: Problem }) {
  const provider = useLoad(hasProvider);
  const leaving = useAction();
  const [typed, setTyped] = useState("");
  const key = typed.trim();
  async function submit() {
    if (!/^[\x20-\x7e]+$/.test(key)) {
      throw new Refused(
        localProblem("That isn’t a key", "It holds characters that no key has. Copy it again."),
      );
    }
    await answer(api.GET("/v1/key", { headers: { Authorization: authorization(key) } }));
    storeKey(key);
  }
  return (
    <main class="narrow">
      <Brand />
      <Page
        title="Sign in"
        lead="Build risk models from your own patients, and see how far they can be trusted."
      >
        <div class="card">
          {turnedAway && (
            <p class="note warning" role="alert">
              Your sign-in has ended, or your key has expired or been revoked.
            </p>
          )}
          <ProblemNote problem={leaving.problem ?? failure} />
          {provider.value && (
            <p>
              <button class="primary" aria-busy={leaving.busy} onClick={() => leaving.run(goToProvider)}>
                Use your hospital account
              </button>
            </p>
          )}
          <Form button="Sign in" ready={Boolean(key)} onSubmit={submit}>
            <TextField
              label="Your key"
              secret
              value={typed}
              onChange={setTyped}
              hint="This tab keeps it until you sign out or close the tab."
            />
          </Form>
        </div>
        <h2>Where to find a key</h2>
        <p>
          <strong>If someone else runs plurisk,</strong> ask them. They make you one with{" "}
          <code>plurisk keys create</code>.
        </p>
        <p>
          <strong>If you started it yourself,</strong> open the link that <code>plurisk keys link</code>{" "}
          prints, or copy the key from the file <code>plurisk-data/api-key</code>.
        </p>
      </Page>
    </main>
  );
}
