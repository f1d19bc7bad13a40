import type { Difference } from '../kube/compare.js';
import { describePath } from '../kube/paths.js';

const LONGEST_VALUE = 70;

/** One line of `--diff`. */
export function describeDifference(
  { path, before, after }: Difference,
  secret: boolean,
  longest = LONGEST_VALUE,
): string {
  const where = describePath(path);
  // A value is shown whole or not at all: redaction cannot recognise the first half of a secret.
  const show = (value: unknown) => (JSON.stringify(value).length <= longest ? JSON.stringify(value) : undefined);
  const hidden = secret || where.includes('last-applied-configuration');
  if (after === undefined) return `${where}: removed`;
  if (before === undefined) return `${where}: ${(!hidden && show(after)) || 'added'}`;
  return !hidden && show(before) && show(after) ? `${where}: ${show(before)} -> ${show(after)}` : `${where}: changed`;
}
