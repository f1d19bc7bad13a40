import { isDeepStrictEqual } from 'node:util';
import { listed } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { concurrently } from '../../../kube/concurrently.js';
import { type Crd, schemaOf, servedVersionsOf, storageVersionOf, typeOf } from '../../../kube/crds.js';
import { needsConversion } from '../../../kube/errors.js';
import { dig, type JsonObject, type KubeObject, nameOf, versionOf } from '../../../kube/objects.js';
import { defaultedFields, type Validator, validatorOf } from '../../../kube/schemas.js';
import type { PlanContext } from '../../../run/operation.js';
import { failure, orPass, warning } from '../../checks.js';

/** A live CRD, and what the run makes of it. */
export interface CrdChange {
  live: Crd;
  wanted: Crd;
}

/** A further check of the objects of some CRDs, which shares the one pass over them. */
export interface ObjectCheck {
  crds: string[];
  see(crd: string, object: KubeObject): void;
  conclude(sawAll: boolean): Check[];
}

interface Scan {
  count: number;
  cutShort?: true;
  findings: Check[];
}

const EXAMPLES = 3;

/** `group/version/Kind` of everything that is served now and will not be. */
export function typesThatGoAway(changes: CrdChange[]): Set<string> {
  return new Set(
    changes.flatMap(({ live, wanted }) =>
      servedVersionsOf(live)
        .filter((version) => !servedVersionsOf(wanted).includes(version))
        .map((version) => `${live.spec.group}/${version}/${live.spec.names.kind}`),
    ),
  );
}

/** Reads the providers' objects once, a page at a time, for every check that needs them. Also counts them, by CRD. */
export async function checkObjects(
  context: PlanContext,
  changes: CrdChange[],
  counted: Crd[],
  further?: ObjectCheck,
): Promise<{ checks: Check[]; counts: Map<string, number> }> {
  const going = typesThatGoAway(changes);
  const isCounted = (crd: Crd) => counted.some(({ metadata }) => metadata.name === crd.metadata.name);
  const furtherOf = ({ live }: CrdChange) => (further?.crds.includes(live.metadata.name) ? further : undefined);
  const relevant = changes.filter(
    (change) => going.size > 0 || isCounted(change.live) || furtherOf(change) || newSchemaOf(change),
  );
  const scans = await concurrently(relevant, (change) => scan(context.kube, change, going, furtherOf(change)), 8);
  const sawAll = !relevant.some((change, index) => furtherOf(change) && scans[index]?.cutShort);
  const findings = scans.flatMap((each) => each.findings);
  const named = (name: string) => findings.filter((finding) => finding.name === name);
  return {
    counts: new Map(relevant.map(({ live }, index) => [live.metadata.name, scans[index]?.count ?? 0])),
    checks: [
      ...orPass('schema', named('schema'), 'Every live object fits its new schema.'),
      ...orPass('owner-references', named('owner-references'), 'No owner reference names a version that goes away.'),
      ...named('new-defaults'),
      ...(further?.conclude(sawAll) ?? []),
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

async function scan(kube: KubeClient, change: CrdChange, going: Set<string>, further?: ObjectCheck): Promise<Scan> {
  const { live } = change;
  const type = typeOf(live);
  const [oldSchema = {}, newSchema] = [schemaOf(live, versionOf(type.apiVersion)), newSchemaOf(change)];
  const misfits = new Tally();
  const orphans = new Tally();
  let fitsNew: Validator | undefined;
  let fitsOld: Validator | undefined;
  let count = 0;
  try {
    for await (const object of kube.each(type, { metadataOnly: !newSchema && !further })) {
      count++;
      further?.see(live.metadata.name, object);
      const owner = object.metadata.ownerReferences?.find(({ apiVersion, kind }) => going.has(`${apiVersion}/${kind}`));
      if (owner) orphans.add(`${nameOf(object)} (${owner.kind} ${owner.apiVersion})`);
      if (!newSchema) continue;
      fitsNew ??= await validatorOf(newSchema);
      const fault = fitsNew(object);
      if (!fault) continue;
      // What the old schema rejects too is not this upgrade's doing.
      fitsOld ??= await validatorOf(oldSchema);
      if (fitsOld(object) !== fault) misfits.add(`${nameOf(object)} (${fault})`);
    }
  } catch (error) {
    if (!needsConversion(error)) throw error;
    const message = `The objects of ${live.metadata.name} cannot be read while its provider is down.`;
    return { count, cutShort: true, findings: [{ name: 'schema', level: 'deferred', message }] };
  }

  const defaultsOf = (schema: unknown) => defaultedFields(dig(schema, 'properties', 'spec'), 'spec');
  const known = new Set(defaultsOf(oldSchema));
  const defaults = count > 0 ? defaultsOf(newSchema).filter((field) => !known.has(field)) : [];
  const findings: Check[] = [];
  if (misfits.count > 0) {
    const remedy = 'Correct these objects first, or their controller may be unable to write them.';
    findings.push(failure('schema', `The new schema of ${live.metadata.name} rejects ${misfits}.`, remedy));
  }
  if (orphans.count > 0) {
    const message = `An owner reference names a version that goes away, which stops garbage collection, on ${orphans}.`;
    findings.push(failure('owner-references', message, "Change the references' apiVersion to one that stays."));
  }
  if (defaults.length > 0) {
    const message = `${type.kind} gains defaults for ${listed(defaults)}; a controller may take them for a change and replace Machines.`;
    findings.push(warning('new-defaults', message, 'Try the upgrade on a canary first.'));
  }
  return { count, findings };
}

/** Counts without keeping more than a few examples. */
class Tally {
  count = 0;
  private readonly examples: string[] = [];

  add(example: string): void {
    if (this.count++ < EXAMPLES) this.examples.push(example);
  }

  toString(): string {
    return listed(this.examples, EXAMPLES, this.count);
  }
}
