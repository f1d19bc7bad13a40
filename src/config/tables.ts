/** What the configuration adds to the tables of releases, so that a new minor needs no new pawl. */
import { z } from 'zod';
import { compareKubernetes, minorsBetween } from '../lib/kubernetes-versions.js';
import { text } from './schema-parts.js';
import { SHIPPED, type Tables } from './shipped-tables.js';

const minor = z.string().regex(/^v[1-9]\d{0,2}\.(0|[1-9]\d{0,2})$/, 'expected a minor such as v1.38');
const day = z.iso.date('expected a day such as 2027-04-30');
const patch = z.int().min(0);

const kubernetesSchema = z.strictObject({
  endOfLife: day.optional().describe('The last day of its support. A new minor needs it.'),
  lastPatch: patch.optional().describe('The number of its newest patch. Default for a new minor: 0.'),
  coreDNS: z
    .string()
    .regex(/^v\d+\.\d+\.\d+$/, 'expected a release such as v1.14.6')
    .optional()
    .describe('The CoreDNS that its kubeadm installs.'),
  removedApis: z
    .record(text, z.array(text).min(1))
    .optional()
    .describe('The kinds that it no longer serves, by `GROUP/VERSION`. `{}` says that there are no others.'),
});

const clusterApiSchema = z.strictObject({
  management: minor.optional().describe('The oldest Kubernetes for the management cluster. A new minor needs it.'),
  workload: minor.optional().describe('The oldest Kubernetes for a workload cluster. A new minor needs it.'),
  newest: minor.optional().describe('The newest Kubernetes that its first release supports. A new minor needs it.'),
  added: z.record(minor, patch).optional().describe('Later Kubernetes minors, each with the patch that added it.'),
  knownUpTo: patch.optional().describe('The last patch of which this is known. Default: the last in `added`, or 0.'),
});

const certManagerSchema = z.strictObject({
  oldest: minor.optional().describe('The oldest Kubernetes that it supports. A new minor needs it.'),
  newest: minor.optional().describe('The newest Kubernetes that it supports. A new minor needs it.'),
});

const additionsSchema = z.strictObject({
  date: day.optional().describe('When these rows were last compared with upstream.'),
  kubernetes: z.record(minor, kubernetesSchema).optional().describe('By minor, such as `v1.38`.'),
  clusterApi: z.record(minor, clusterApiSchema).optional().describe('By minor, such as `v1.15`.'),
  certManager: z.record(minor, certManagerSchema).optional().describe('By minor, such as `v1.22`.'),
  contractEnds: z
    .strictObject({ v1beta1: minor.describe('The first minor of Cluster API that does not serve it.') })
    .optional()
    .describe("When an older contract ends. A release's own CRDs outrank this."),
});

type Additions = z.output<typeof additionsSchema>;

export const tablesSchema = additionsSchema.superRefine((additions, context) => {
  const tables = tablesOf(additions);
  const fault = (message: string, ...path: string[]) => context.addIssue({ code: 'custom', path, message });
  const sections = [
    ['kubernetes', ['endOfLife']],
    ['clusterApi', ['management', 'workload', 'newest']],
    ['certManager', ['oldest', 'newest']],
  ] as const;
  for (const [section, needed] of sections) {
    for (const key of Object.keys(additions[section] ?? {})) {
      const row: Record<string, unknown> = { ...tables[section][key] };
      for (const field of needed) {
        if (!row[field]) fault('a minor that pawl does not know needs this', section, key, field);
        else if (minorsBetween(String(row[field]), String(row.newest)) < 0)
          fault(`it is above newest, ${row.newest}`, section, key, field);
      }
    }
  }
  for (const [key, { added = {} }] of Object.entries(additions.clusterApi ?? {})) {
    const newest = tables.clusterApi[key]?.newest ?? '';
    for (const each of Object.keys(added).filter((each) => minorsBetween(newest, each) <= 0))
      fault(`it is not above newest, ${newest}`, 'clusterApi', key, 'added', each);
  }
});

/** A field that the configuration gives replaces pawl's own, except that a count of patches never goes down. */
export function tablesOf(additions: Additions = {}): Tables {
  const removals = Object.entries(additions.kubernetes ?? {}).flatMap(([key, { removedApis }]) =>
    removedApis ? [[key, removedApis] as const] : [],
  );
  return {
    date: SHIPPED.date,
    extendedOn: additions.date,
    kubernetes: merged(SHIPPED.kubernetes, additions.kubernetes, (own, { removedApis: _, ...row }) => ({
      endOfLife: row.endOfLife ?? own?.endOfLife ?? '',
      coreDNS: row.coreDNS ?? own?.coreDNS,
      lastPatch: Math.max(own?.lastPatch ?? 0, row.lastPatch ?? 0),
    })),
    clusterApi: merged(SHIPPED.clusterApi, additions.clusterApi, (own, row) => {
      const added = merged(own?.added ?? {}, row.added, (_, since) => since);
      const isClosed = own && own.knownUpTo === undefined;
      return {
        management: row.management ?? own?.management ?? '',
        workload: row.workload ?? own?.workload ?? '',
        newest: row.newest ?? own?.newest ?? '',
        added,
        knownUpTo: isClosed ? undefined : Math.max(own?.knownUpTo ?? 0, row.knownUpTo ?? 0, ...Object.values(added)),
      };
    }),
    certManager: merged(SHIPPED.certManager, additions.certManager, (own, row) => ({
      oldest: row.oldest ?? own?.oldest ?? '',
      newest: row.newest ?? own?.newest ?? '',
    })),
    removedApis: merged(SHIPPED.removedApis, Object.fromEntries(removals), (own = {}, apis) => {
      const both = Object.entries(apis).map(([api, kinds]) => [api, [...new Set([...(own[api] ?? []), ...kinds])]]);
      return { ...own, ...Object.fromEntries(both) };
    }),
    removalsKnown: [...new Set([...SHIPPED.removalsKnown, ...removals.map(([key]) => key)])],
    contractEnds: { ...SHIPPED.contractEnds, ...additions.contractEnds },
  };
}

function merged<Row, Added>(
  shipped: Record<string, Row>,
  added: Record<string, Added> | undefined,
  merge: (own: Row | undefined, row: Added) => Row,
): Record<string, Row> {
  const rows = Object.entries(added ?? {}).map(([key, row]) => [key, merge(shipped[key], row)] as const);
  const all = Object.entries({ ...shipped, ...Object.fromEntries(rows) });
  return Object.fromEntries(all.sort(([a], [b]) => compareKubernetes(a, b)));
}
