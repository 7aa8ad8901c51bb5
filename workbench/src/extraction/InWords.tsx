import type { Schemas } from "../api/client";
import { whole } from "../format";

/** A recipe in the service's words, and the flow of patients. */
export function InWords({ in_words, flow }: Schemas["Extracted"]) {
  return (
    <>
      <ul>
        {in_words.map((line) => (
          <li>{line}</li>
        ))}
      </ul>
      <div class="scroll" tabIndex={0} role="group" aria-label="The flow of patients">
        <table>
          <thead>
            <tr>
              <th scope="col">Step</th>
              <th scope="col" class="number">
                Rows
              </th>
              <th scope="col" class="number">
                Patients
              </th>
            </tr>
          </thead>
          <tbody>
            {flow.map(({ step, rows, patients }) => (
              <tr>
                <td>{step}</td>
                <td class="number">{whole(rows)}</td>
                <td class="number">{whole(patients)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </>
  );
}
