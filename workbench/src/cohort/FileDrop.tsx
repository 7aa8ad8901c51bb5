import { useState } from "preact/hooks";
import { answer, api } from "../api/client";
import { FileButton } from "../components/FileButton";
import { useUpload } from "./useUpload";

async function demoFile(): Promise<File> {
  return new File(
    [await answer(api.GET("/v1/demo-cohort", { parseAs: "blob" }))],
    "Breast cancer (demo).csv",
  );
}

export function FileDrop({ offerDemo }: { offerDemo: boolean }) {
  const { send, status } = useUpload();
  const [over, setOver] = useState(false);
  const [several, setSeveral] = useState(false);
  function drop(event: DragEvent) {
    event.preventDefault();
    const [file, another] = event.dataTransfer?.files ?? [];
    setOver(false);
    setSeveral(Boolean(another));
    if (file && !another) void send(file);
  }
  return (
    <>
      <div
        class={over ? "drop over" : "drop"}
        onDragOver={(event) => (event.preventDefault(), setOver(true))}
        onDragLeave={() => setOver(false)}
        onDrop={drop}
      >
        <h2>Drop a file here</h2>
        <p>One row for each patient, as it was exported: CSV, Excel, SPSS, Stata, SAS, Parquet or JSON.</p>
        <FileButton primary onFile={send}>
          Choose a file
        </FileButton>
        <p class="fault" role="status">
          {several && "Drop one file at a time."}
        </p>
        {status}
      </div>
      {offerDemo && (
        <section class="card">
          <h2>No file at hand?</h2>
          <p class="about">
            Try 569 breast biopsies, and ask which measurements show that one is malignant. The data is Breast
            Cancer Wisconsin (Diagnostic), by Wolberg, Street and Mangasarian.
          </p>
          <button onClick={() => send(demoFile)}>Use the demo cohort</button>
        </section>
      )}
    </>
  );
}
