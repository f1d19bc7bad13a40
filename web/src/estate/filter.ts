/** Which rows a view of the clusters shows. Pure. */
import { labelSelector, matcherOf } from '../../../src/api/selector.js';
import { isVersion, parse, sameMinor, sameVersion } from '../../../src/lib/kubernetes-versions.js';
import type { Row } from './rows.js';

export const VIEWS = {
  'All clusters': () => true,
  // What pawl cannot tell is not taken for up to date.
  Behind: ({ distance, support }) => distance !== 'upToDate' || support === 'pastEndOfLife',
  'Past end of life': ({ support }) => support === 'pastEndOfLife',
  'Near end of life': ({ support }) => support === 'nearEndOfLife',
  'Certificates ending': ({ certificatesEnd }) => certificatesEnd !== undefined,
  'Using v1beta1': ({ usesV1beta1 }) => Boolean(usesV1beta1),
  'With findings': ({ findings }) => findings.length > 0,
  'Version unknown': ({ version }) => !isVersion(version),
  'Management clusters': ({ kind }) => kind === 'management',
  'Workload clusters': ({ kind }) => kind === 'workload',
} satisfies Record<string, (row: Row) => boolean>;

export type View = keyof typeof VIEWS;

export const viewOf = (name: string | null): View =>
  Object.hasOwn(VIEWS, name ?? '') ? (name as View) : 'All clusters';

/** The page that lists these. */
export const listOf = (query: { show: View } | { filter: string }) => `/clusters?${new URLSearchParams(query)}`;

/** A minor stands for each of its patches, and a patch for each vendor's build of it. */
function isOn(version: string | undefined, wanted: string): boolean {
  if (!isVersion(version) || !isVersion(wanted)) return version === wanted;
  const { patch, suffix } = parse(wanted);
  if (suffix) return sameVersion(version, wanted);
  return sameMinor(version, wanted) && (patch === undefined || patch === parse(version).patch);
}

function testOf(word: string): (row: Row) => boolean {
  if (word.includes('=') && labelSelector.safeParse(word).success) {
    const matches = matcherOf(word);
    return ({ labels }) => matches(labels);
  }
  const text = word.toLowerCase();
  const [, component, release = ''] = /^([\w.-]+):(v?\d+\.\d.*)$/.exec(word) ?? [];
  if (component)
    return ({ components }) => components.some(({ name, version }) => name === component && isOn(version, release));
  // The version that it has, and none that a finding or an offer names.
  if (isVersion(text)) return ({ version }) => isOn(version, text);
  return ({ key, version, labels, components, findings }) =>
    [key, version, ...Object.entries(labels).map((pair) => pair.join('=')), ...components.map(({ name }) => name)]
      .concat(findings)
      .some((each) => each?.toLowerCase().includes(text));
}

/** Every word has to match. */
export function matching(rows: Row[], view: View, filter: string): Row[] {
  const tests = [VIEWS[view], ...filter.split(/\s+/).filter(Boolean).map(testOf)];
  return rows.filter((row) => tests.every((test) => test(row)));
}
