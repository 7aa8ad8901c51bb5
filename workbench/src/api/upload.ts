/** Sending a file. Unlike fetch, XMLHttpRequest says how much has gone. */
import { authorization, BASE, refusal, Refused, UNREACHABLE, type Schemas } from "./client";
import type { Options } from "./remedies";

/** By job. A remedy sends the file again, and until a reload nobody need choose it again. */
export const sentFiles = new Map<string, File>();

export function upload(
  file: File,
  options: Options,
  onProgress: (share: number) => void,
): Promise<Schemas["Job"]> {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries({ name: file.name.slice(0, 255), ...options })) {
    for (const one of [value ?? []].flat()) query.append(name, String(one));
  }
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", `${BASE}/v1/datasets?${query}`);
    request.setRequestHeader("Authorization", authorization());
    request.setRequestHeader("Content-Type", "application/octet-stream");
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onerror = () => reject(new Refused(UNREACHABLE));
    request.onload = () => {
      if (request.status !== 202) return reject(refusal(request.status, request.response));
      sentFiles.set(request.response.id, file);
      resolve(request.response);
    };
    request.send(file);
  });
}
