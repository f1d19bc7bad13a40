import { isDeepStrictEqual } from 'node:util';
import { listed, say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import {
  type Crd,
  listedVersionsOf,
  schemaOf,
  servedVersionsOf,
  storageVersionOf,
  typeOf,
} from '../../../kube/crds.js';
import { needsConversion } from '../../../kube/errors.js';
import { dig, type JsonObject, type KubeObject, nameOf, versionOf } from '../../../kube/objects.js';
import { defaultedFields, type Validator, validatorOf } from '../../../kube/schemas.js';
import type { Tables } from '../../../releases/support.js';
import { about, failure, finding, orPass, unknown, warning } from '../../../run/checks.js';
import { apart } from '../../../run/plan/evidence.js';
import { findCrd } from '../clusters.js';
import { type ClusterVersion, type CoreMove, checkWorkloadSupport } from './support.js';

/** A live CRD, and what the run makes of it. */
export interface CrdChange {
  live: Crd;
  wanted: Crd;
}

const EXAMPLES = 3;
export const STOP_BETWEEN = 'If that is not served yet, first upgrade to a release that serves both.';
export const BRING_IT_UP = 'Bring that provider up first. An upgrade to the version that it has repairs it.';

/** `group/version/Kind` of everything that is served now and will not be. */
export function typesThatGoAway(changes: CrdChange[]): Set<string> {
  return typesOf(changes, ({ live, wanted }) =>
    servedVersionsOf(live).filter((each) => !servedVersionsOf(wanted).includes(each)),
  );
}

export function typesOf(changes: CrdChange[], versionsOf: (change: CrdChange) => string[]): Set<string> {
  const types = changes.flatMap((change) => versionsOf(change).map((version) => typeOf(change.live, version)));
  return new Set(types.map(({ apiVersion, kind }) => `${apiVersion}/${kind}`));
}

/** Reads the providers' objects once, a page at a time, for every check that needs them. Also counts them, by CRD. */
export async function checkObjects(
  kube: KubeClient,
  tables: Tables,
  changes: CrdChange[],
  counted: Crd[],
  newCore?: CoreMove,
) {
  const going = typesThatGoAway(changes);
  const needsVersions = ({ live }: CrdChange) => Boolean(newCore && live.metadata.name in VERSION_PATHS);
  const relevant = changes.filter(
    (each) => going.size > 0 || findCrd(counted, each.live.metadata.name) || needsVersions(each) || newSchemaOf(each),
  );
  const scanApart = (change: CrdChange) => apart(kube, (own) => scan(own, change, going, needsVersions(change)));
  const scans = await concurrently(relevant, scanApart, 8);
  const versions = relevant.flatMap((change, index) => (needsVersions(change) ? scans[index]?.versions : []));
  const named = (name: string) => scans.flatMap((each) => each.findings).filter((check) => check.name === name);
  return {
    counts: new Map(relevant.map(({ live }, index) => [live.metadata.name, scans[index]?.count ?? 0])),
    checks: [
      ...orPass('schema', named('schema'), 'Every live object fits its new schema.'),
      ...orPass('owner-references', named('owner-references'), 'No owner reference names a version that goes away.'),
      ...named('new-defaults'),
      ...(newCore ? checkWorkloadSupport(tables, newCore, versions) : []),
    ],
  };
}

/** The schema that objects, as they are read now, will have to fit; undefined where it does not change. */
function newSchemaOf({ live, wanted }: CrdChange): JsonObject | undefined {
  const read = versionOf(typeOf(live).apiVersion);
  // With no conversion webhook an object is only relabelled, so it must fit the new storage version as it is.
  const schema = schemaOf(wanted, wanted.spec.conversion?.strategy === 'Webhook' ? read : storageVersionOf(wanted));
  return isDeepStrictEqual(schema, schemaOf(live, read)) ? undefined : schema;
}

/** `versions` is absent where the objects could not all be read. */
async function scan(kube: KubeClient, change: CrdChange, going: Set<string>, readsVersions: boolean) {
  const { live } = change;
  const crd = live.metadata.name;
  const type = typeOf(live);
  const [oldSchema = {}, newSchema] = [schemaOf(live, versionOf(type.apiVersion)), newSchemaOf(change)];
  const misfits: string[] = [];
  const orphans: string[] = [];
  const versions: ClusterVersion[] = [];
  let fitsNew: Validator | undefined;
  let fitsOld: Validator | undefined;
  let count = 0;
  try {
    for await (const object of kube.each(type, { metadataOnly: !newSchema && !readsVersions })) {
      count++;
      if (readsVersions) versions.push(...clusterVersionOf(crd, object));
      const owner = object.metadata.ownerReferences?.find(({ apiVersion, kind }) => going.has(`${apiVersion}/${kind}`));
      if (owner) orphans.push(`${nameOf(object)} (${owner.kind} ${owner.apiVersion})`);
      if (!newSchema) continue;
      fitsNew ??= await validatorOf(newSchema);
      const fault = fitsNew(object);
      if (!fault) continue;
      // What the old schema rejects too is not this upgrade's doing.
      fitsOld ??= await validatorOf(oldSchema);
      if (fitsOld(object) !== fault) misfits.push(`${nameOf(object)} (${fault})`);
    }
  } catch (error) {
    if (!needsConversion(error)) throw error;
    const text = say`The objects of ${{ crd }} cannot be read while its provider is down.`;
    const unread = [
      ...(newSchema ? [unknown('schema/provider-down', text, BRING_IT_UP)] : []),
      ...(going.size > 0 ? [unknown('owner-references/provider-down', text, BRING_IT_UP)] : []),
    ];
    return { count, findings: unread.map((check) => about(crd, check)) };
  }

  const defaultsOf = (schema: unknown) => defaultedFields(dig(schema, 'properties', 'spec'), 'spec');
  const known = new Set(defaultsOf(oldSchema));
  const defaults = count > 0 ? defaultsOf(newSchema).filter((field) => !known.has(field)) : [];
  const findings: Check[] = [];
  const some = (all: string[]) => ({ objects: listed(all, EXAMPLES), count: all.length });
  if (misfits.length > 0) {
    const remedy = 'Correct these objects first, or their controller may be unable to write them.';
    findings.push(failure('schema/rejects', say`The new schema of ${{ crd }} rejects ${some(misfits)}.`, remedy));
  }
  if (count > 0 && !newSchema && !listedVersionsOf(change.wanted).includes(versionOf(type.apiVersion))) {
    const text = say`The objects of ${{ crd }} are not tried against its new schema, since its provider has to convert them first.`;
    findings.push(finding('unchecked', 'schema/converted-first', text));
  }
  if (orphans.length > 0) {
    const text = say`An owner reference names a version that goes away, which stops garbage collection, on ${some(orphans)}.`;
    findings.push(failure('owner-references/removed', text, "Change the references' apiVersion to one that stays."));
  }
  if (defaults.length > 0) {
    const text = say`${{ kind: type.kind }} gains defaults for ${{ fields: defaults }}; a controller may take them for a change and replace Machines.`;
    findings.push(warning('new-defaults/added', text, 'Try the upgrade on a canary first.'));
  }
  return { count, findings, versions };
}

/** Where each kind has its Kubernetes version. A managed cluster may have no Machines. */
const VERSION_PATHS: Record<string, string[]> = {
  'clusters.cluster.x-k8s.io': ['topology', 'version'],
  'machines.cluster.x-k8s.io': ['version'],
  'machinepools.cluster.x-k8s.io': ['template', 'spec', 'version'],
};

function clusterVersionOf(crd: string, { metadata, spec }: KubeObject): ClusterVersion[] {
  const cluster = `${metadata.namespace}/${dig(spec, 'clusterName') ?? metadata.name}`;
  const version = dig(spec, ...(VERSION_PATHS[crd] ?? []));
  return version ? [[cluster, String(version)]] : [];
}
