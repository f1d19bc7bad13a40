export type Row = string[];

export const code = (text: string) => `\`${text}\``;

export function table(head: Row, rows: Row[]): string {
  const line = (cells: Row) => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [line(head), `|${'---|'.repeat(head.length)}`, ...rows.map(line)].join('\n');
}

export function page(title: string, source: string, blocks: string[]): string {
  const notice = `<!-- Written by \`npm run schemas\` from ${source}. Edit those, not this page. -->`;
  return `${[`# ${title}`, notice, ...blocks].join('\n\n')}\n`;
}

export function linkTo(heading: string): string {
  return `[${heading}](#${heading.toLowerCase().replaceAll(' ', '-')})`;
}

/** Rows that many tables have, and that are printed once under their own heading. */
export type SharedRows = Record<string, Row[]>;

/** A table of the rows, where a link stands for each shared set that they hold in full. */
export function tableWithout(shared: SharedRows, head: Row, rows: Row[]): string[] {
  const within = (list: Row[]) => (row: Row) => list.some((each) => each.join() === row.join());
  const sets = Object.entries(shared).filter(([, set]) => set.every(within(rows)));
  const own = rows.filter((row) => !sets.some(([, set]) => within(set)(row)));
  const links = sets.map(([heading]) => linkTo(heading)).join(', ');
  return [...(own.length > 0 ? [table(head, own)] : []), ...(links ? [`Also takes: ${links}.`] : [])];
}

export function sharedSections(shared: SharedRows, head: Row): string[] {
  return Object.entries(shared).flatMap(([heading, rows]) => [`## ${heading}`, table(head, rows)]);
}
