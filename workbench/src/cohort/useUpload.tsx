import { useState } from "preact/hooks";
import { localProblem, Refused } from "../api/client";
import { patched, type Options } from "../api/remedies";
import { READ_WITH, REPLACES } from "../api/results";
import { sentFiles, upload } from "../api/upload";
import { Dialog } from "../components/Dialog";
import { FileButton } from "../components/FileButton";
import { watch } from "../components/Form";
import { ProblemNote, type Follow, type Remedy } from "../components/Notes";
import { asName, number } from "../format";
import { useAction } from "../hooks/useAction";
import { useMayWrite, useSession } from "../session";
import type { Cohort } from "./columns";

export type Change = Pick<Remedy, "label" | "options">;

const megabytes = (bytes: number) => `${number(bytes / 1e6, 3)} MB`;

const show = (note: HTMLElement | null) => note?.scrollIntoView({ block: "nearest" });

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
      {action.problem && (
        <div ref={show}>
          <ProblemNote problem={action.problem} />
        </div>
      )}
    </>
  );
  return { send, status };
}

/** Reading a job's file again, by a remedy or with other options. `request` is as the API shows it. */
export function useRemedies(jobId: string, request: Options, replaces?: string) {
  const { send, status } = useUpload();
  const [chosen, setChosen] = useState<Change>();
  const mayWrite = useMayWrite();
  function resend(file: File, { label, options }: Change) {
    const labels = Object.entries({
      ...(request.labels as Options),
      ...(replaces && { [REPLACES]: replaces, [READ_WITH]: asName(label).slice(0, 200) }),
    });
    const same = { name: request.name, sha256: request.sha256, label: labels.map((pair) => pair.join(":")) };
    setChosen(undefined);
    void send(file, patched({ ...(request.options as Options), ...same }, options));
  }
  function reread(change: Change) {
    const file = sentFiles.get(jobId);
    if (file) resend(file, change);
    else setChosen(change);
  }
  const follow: Follow = (remedy) =>
    mayWrite &&
    remedy.request === "upload" &&
    Boolean(request.sha256 && request.options) && (
      <button type="button" onClick={() => reread(remedy)}>
        {remedy.label}
      </button>
    );
  const asking = chosen && (
    <Dialog title="Choose the file once more" onClose={() => setChosen(undefined)}>
      <p>
        plurisk keeps the cells of “{String(request.name)}”, but not the file, which must be read again. It
        will check that it is the same one.
      </p>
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
  return { follow, reread, status: [asking, status] };
}

export const useRereading = ({ id, job_id, name, provenance }: Cohort) =>
  useRemedies(job_id, { ...provenance.request, name }, id);
