import { useState } from "preact/hooks";
import { prefixOf } from "../api/kinds";
import { download, rename, titleOf, type Listed } from "../api/results";
import { Dialog } from "../components/Dialog";
import { TextField } from "../components/Fields";
import { Form } from "../components/Form";
import { ProblemNote } from "../components/Notes";
import { useAction } from "../hooks/useAction";
import { forward } from "../router";
import { useMayWrite } from "../session";
import { Deletion } from "./Deletion";

interface Props {
  result: Listed;
  onRenamed: () => void;
  /** By default, the library is shown next. */
  onDeleted?: () => void;
}

export function ResultActions({ result, onRenamed, onDeleted = () => forward("#/library") }: Props) {
  const [open, setOpen] = useState<"rename" | "delete">();
  const title = titleOf(result);
  const close = () => setOpen(undefined);
  return (
    <>
      {prefixOf(result.id) !== "ds" && <Download id={result.id} title={title} />}
      {useMayWrite() && (
        <>
          <button aria-label={`Rename ${title}`} onClick={() => setOpen("rename")}>
            Rename
          </button>
          <button aria-label={`Delete ${title}`} onClick={() => setOpen("delete")}>
            Delete
          </button>
        </>
      )}
      {open === "rename" && <Renaming result={result} onClose={close} onRenamed={onRenamed} />}
      {open === "delete" && <Deletion result={result} onClose={close} onDeleted={onDeleted} />}
    </>
  );
}

export function Download({ id, title, label = "Download" }: { id: string; title: string; label?: string }) {
  const saving = useAction();
  return (
    <>
      <button
        aria-label={`${label}: ${title}`}
        aria-busy={saving.busy}
        onClick={() => saving.run(() => download(id, title))}
      >
        {label}
      </button>
      <ProblemNote problem={saving.problem} />
    </>
  );
}

function Renaming({
  result,
  onClose,
  onRenamed,
}: {
  result: Listed;
  onClose: () => void;
  onRenamed: () => void;
}) {
  const [name, setName] = useState(titleOf(result));
  async function submit() {
    await rename(result.id, name.trim());
    onClose();
    onRenamed();
  }
  return (
    <Dialog title="Rename" onClose={onClose}>
      <Form button="Save the name" ready={Boolean(name.trim())} onSubmit={submit} onCancel={onClose}>
        <TextField
          label="Name"
          value={name}
          onChange={setName}
          hint="Reports keep the name that it was made with."
        />
      </Form>
    </Dialog>
  );
}
