import { number } from "../format";

type Cell = string | number | boolean | null | undefined;

/** Patients' rows as they were read. The first column names the row, and stays in view. */
export function Cells({ title, columns, rows }: { title: string; columns: string[]; rows: Cell[][] }) {
  const shown = (cell: Cell) =>
    typeof cell === "number" && !Number.isInteger(cell) ? number(cell, 8) : String(cell ?? "");
  return (
    <div class="scroll cells" tabIndex={0} role="group" aria-label={title}>
      <table>
        <thead>
          <tr>
            {columns.map((name) => (
              <th scope="col">{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {row.map((cell) => (
                <td>{shown(cell)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
