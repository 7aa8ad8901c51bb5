import { useEffect, useState } from "preact/hooks";
import { answer, api, problemOf, type Schemas } from "../api/client";

type Job = Schemas["Job"];

/** The job as it goes on. While the service can't be reached, it is `stale`, and asking goes on. */
export function useJob(first: Job, wait: 0 | 1): { job: Job; stale: boolean } {
  const [state, setState] = useState({ job: first, stale: false });
  useEffect(() => {
    let watching = true;
    async function watch(job: Job) {
      while (watching && !job.finished_at) {
        let stale = false;
        try {
          job = await answer(api.GET("/v1/jobs/{id}", { params: { path: { id: job.id }, query: { wait } } }));
        } catch (error) {
          // A job can be deleted only once it has ended, and its screen then says that it is gone.
          if (problemOf(error).status === 404 && watching) return location.reload();
          stale = true;
        }
        if (watching) setState({ job, stale });
        if (stale || !wait) await new Promise((resolve) => setTimeout(resolve, 2000));
      }
    }
    void watch(first);
    return () => void (watching = false);
  }, [first.id]);
  return state;
}
