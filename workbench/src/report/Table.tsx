import type { Schemas } from "../api/client";
import { whole } from "../format";
import { Caption, SaveCsv } from "./Figure";

const classOf = ({ numeric, title }: Schemas["ColumnDocument"]) =>
  numeric ? "number" : title === "Model" ? "stays" : "";

export function Table({ table }: { table: Schemas["TableDocument"] }) {
  const { title, columns, rows, row_count } = table;
  const headed = [...columns.entries()].filter(([, column]) => !column.remark);
  return (
    <figure>
      <Caption {...table}>
        <SaveCsv {...table} />
      </Caption>
      <div class="scroll" tabIndex={0} role="group" aria-label={title}>
        <table>
          <thead>
            <tr>
              {headed.map(([, column]) => (
                <th scope="col" class={classOf(column)}>
                  {column.title}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((row) => (
              <tr>
                {headed.map(([k, column]) => (
                  <td class={classOf(column)}>
                    {column.numeric
                      ? row[k]!.split(/ (?=\()/).map((part) => [<span>{part}</span>, " "])
                      : row[k]}
                    {columns[k + 1]?.remark && <small>{row[k + 1]}</small>}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {row_count > rows.length && (
        <p class="hint">
          Only the first {rows.length} of {whole(row_count)} rows are shown. The CSV file has them all.
        </p>
      )}
    </figure>
  );
}
