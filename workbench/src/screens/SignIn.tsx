import { useState } from "preact/hooks";
import { answer, api, authorization, localProblem, Refused } from "../api/client";
import { TextField } from "../components/Fields";
import { Form } from "../components/Form";
import { Page } from "../components/Page";
import { Brand } from "../components/Shell";
import { storeKey } from "../session";

export function SignIn({ turnedAway }: { turnedAway: boolean }) {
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
              Your key is unknown, or has been revoked.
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
          <strong>If you started it yourself,</strong> open the link that <code>plurisk serve</code> printed,
          or copy the key from the file <code>plurisk-data/api-key</code>.
        </p>
      </Page>
    </main>
  );
}
