import { useState } from "preact/hooks";
import { localProblem, Refused } from "../api/client";
import { patched, type Options } from "../api/remedies";
import { sentFiles, upload } from "../api/upload";
import { Dialog } from "../components/Dialog";
import { FileButton } from "../components/FileButton";
import { watch } from "../components/Form";
import { ProblemNote, type Follow, type Remedy } from "../components/Notes";
import { number } from "../format";
import { useAction } from "../hooks/useAction";
import { useMayWrite, useSession } from "../session";

const megabytes = (bytes: number) => `${number(bytes / 1e6, 3)} MB`;

/** Sending a file. `status` shows how far that has come, or why it failed. */
export function useUpload() {
  const action = useAction();
  const [share, setShare] = useState(0);
  const limit = useSession().max_upload_bytes;
  const send = (source: File | (() => Promise<File>), options: Options = {}) =>
    action.run(async () => {
      setShare(0);
      const file = source instanceof File ? source : await source();
      if (file.size > limit) {
        const detail = `It has ${megabytes(file.size)}, and this service takes up to ${megabytes(limit)}.`;
        throw new Refused(localProblem("The file is too large", detail));
      }
      watch(await upload(file, options, setShare));
    });
  const status = (
    <>
      {action.busy && (
        <div class="job-progress">
          <p role="status">Sending the file</p>
          <progress aria-label="Sent so far" value={share} />
        </div>
      )}
      <ProblemNote problem={action.problem} />
    </>
  );
  return { send, status };
}

/** The label by which a cohort names the reading that it was to mend. */
export const REPLACES = "replaces";

/** Following an upload's remedies. `request` is that of the job, as the API shows it. */
export function useRemedies(jobId: string, request: Options, replaces?: string) {
  const { send, status } = useUpload();
  const [chosen, setChosen] = useState<Remedy>();
  const mayWrite = useMayWrite();
  function resend(file: File, remedy: Remedy) {
    const labels = Object.entries({
      ...(request.labels as Options),
      ...(replaces && { [REPLACES]: replaces }),
    });
    const sent = { ...(request.options as Options), label: labels.map((pair) => pair.join(":")) };
    setChosen(undefined);
    void send(file, patched(sent, remedy.options));
  }
  const follow: Follow = (remedy) => {
    const file = sentFiles.get(jobId);
    return (
      mayWrite &&
      remedy.request === "upload" && (
        <button type="button" onClick={() => (file ? resend(file, remedy) : setChosen(remedy))}>
          {remedy.label}
        </button>
      )
    );
  };
  const asking = chosen && (
    <Dialog title={chosen.label} onClose={() => setChosen(undefined)}>
      <p>The file must be read again for that. Choose “{String(request.name)}” once more.</p>
      <div class="buttons submit">
        <FileButton primary onFile={(file) => resend(file, chosen)}>
          Choose the file
        </FileButton>
        <button type="button" onClick={() => setChosen(undefined)}>
          Cancel
        </button>
      </div>
    </Dialog>
  );
  return { follow, status: [asking, status] };
}
