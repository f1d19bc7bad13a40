import type { ReactNode } from 'react';
import { Button, Table } from 'react-bootstrap';
import { useAddress } from './address.js';

export interface Column<Row> {
  name: string;
  cell(row: Row): ReactNode;
  /** Makes the column sortable. Digits in it are compared as numbers. */
  order?(row: Row): string;
}

interface Props<Row> {
  label: string;
  columns: Column<Row>[];
  rows: Row[];
  keyOf(row: Row): string;
  /** Shown in place of a table with no rows. */
  empty: ReactNode;
  /** Comes before its keys in the URL. A view's second table needs one. */
  id?: string;
  pageSize?: number;
}

const { compare } = new Intl.Collator('en', { numeric: true });

/** Its order and its page are part of the URL. At a phone's width, each row is a card. */
export function PagedTable<Row>({ label, columns, rows, keyOf, empty, id, pageSize = 50 }: Props<Row>) {
  const [whole, setWhole] = useAddress();
  if (rows.length === 0) return empty && <p className="empty">{empty}</p>;
  const own = (key: string) => (id ? `${id}.${key}` : key);
  const set = (changes: Record<string, string>) =>
    setWhole(Object.fromEntries(Object.entries(changes).map(([key, value]) => [own(key), value])));
  const [sort, down] = [whole.get(own('sort')), whole.has(own('down'))];
  const order = columns.find(({ name }) => name === sort)?.order;
  const sorted = order ? rows.toSorted((a, b) => compare(order(a), order(b)) * (down ? -1 : 1)) : rows;
  const pages = Math.ceil(rows.length / pageSize);
  const page = Math.min(Math.max(Math.trunc(Number(whole.get(own('page')))) || 1, 1), pages);
  return (
    <>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it sideways */}
      <section className="table-responsive position-relative" aria-label={label} tabIndex={0}>
        <Table hover className="cards">
          <thead>
            <tr>
              {columns.map(({ name, order: sortable }) => (
                <th key={name} aria-sort={name === sort ? (down ? 'descending' : 'ascending') : undefined}>
                  {sortable ? (
                    <Button
                      variant="link"
                      className="sorter"
                      onClick={() => set({ sort: name, down: name === sort && !down ? '1' : '', page: '' })}
                    >
                      {name}
                      {name === sort && <span aria-hidden>{down ? ' ↓' : ' ↑'}</span>}
                    </Button>
                  ) : (
                    name
                  )}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {sorted.slice((page - 1) * pageSize, page * pageSize).map((row) => (
              <tr key={keyOf(row)}>
                {columns.map(({ name, cell }) => (
                  <td key={name} data-label={name}>
                    {cell(row)}
                  </td>
                ))}
              </tr>
            ))}
          </tbody>
        </Table>
      </section>
      {pages > 1 && (
        <nav aria-label={`Pages of ${label}`} className="d-flex align-items-center gap-3 mt-3">
          <Button size="sm" variant="plain" disabled={page === 1} onClick={() => set({ page: `${page - 1}` })}>
            Previous
          </Button>
          <span role="status">
            Page {page} of {pages}; {rows.length} rows
          </span>
          <Button size="sm" variant="plain" disabled={page === pages} onClick={() => set({ page: `${page + 1}` })}>
            Next
          </Button>
        </nav>
      )}
    </>
  );
}

export function Lines({ of }: { of: string[] }) {
  return <div className="lines">{of.join('\n')}</div>;
}
