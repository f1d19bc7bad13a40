import { isDeepStrictEqual } from 'node:util';
import { listed } from '../../../../api/reasons.js';
import { differences } from '../../../../kube/compare.js';
import { type Crd, isCrd, servedVersionsOf, storageVersionOf } from '../../../../kube/crds.js';
import { findIn, indexOf, type KubeObject, nameOf } from '../../../../kube/objects.js';
import { containersOf, type Deployment, isDeployment } from '../../../../kube/workloads.js';
import { grouped } from '../../../../lib/grouped.js';
import { describeDifference } from '../../../differences.js';
import { withoutSchema } from '../installation.js';
import { grantsBeyond, hasOwnRules } from '../rbac.js';
import { parseFlags } from '../settings/flags.js';

const FIELDS_SHOWN = 8;

/** A few lines on how an object changes. Of a Secret it names only the keys. */
export function describeFields(before: KubeObject, after: KubeObject): string[] {
  const schemas = isCrd(before) && isCrd(after) ? describeSchemas(before, after) : [];
  const fields = [...differences(withoutSchema(before), withoutSchema(after))].map((each) =>
    describeDifference(each, after.kind === 'Secret'),
  );
  const lines = [...schemas, ...fields];
  return lines.length > FIELDS_SHOWN
    ? [...lines.slice(0, FIELDS_SHOWN), `and ${lines.length - FIELDS_SHOWN} more`]
    : lines;
}

function describeSchemas(before: Crd, after: Crd): string[] {
  const names = new Set([...before.spec.versions, ...after.spec.versions].map(({ name }) => name));
  return [...names].flatMap((name) => {
    const [was, is] = [before, after].map((crd) => crd.spec.versions.find((version) => version.name === name));
    if (isDeepStrictEqual(was, is)) return [];
    return `spec.versions[${name}]: ${!was ? 'added' : !is ? 'removed' : 'changed'}`;
  });
}

/** What a reviewer looks for first: images, flags, permissions and CRD versions. */
export function highlightsOf(before: KubeObject[], after: KubeObject[]): string[] {
  const old = indexOf(before);
  const crdsByChange = grouped(after.filter(isCrd), (crd) => describeVersions(findIn(old, crd), crd));
  crdsByChange.delete(undefined);
  const kindsOf = (crds: Crd[]) => listed(crds.map(({ spec }) => spec.names.kind));
  return [
    ...after.filter(isDeployment).flatMap((each) => describeController(findIn(old, each), each)),
    ...after.flatMap((each) => describeRules(findIn(old, each), each)),
    ...[...crdsByChange].map(([change, crds]) => `CRD ${change}: ${kindsOf(crds)}`),
  ];
}

function describeVersions(was: Crd | undefined, is: Crd): string | undefined {
  if (!was) return 'is new';
  const [before, after] = [servedVersionsOf(was), servedVersionsOf(is)];
  const parts = [
    ...after.filter((name) => !before.includes(name)).map((name) => `adds ${name}`),
    ...before.filter((name) => !after.includes(name)).map((name) => `stops serving ${name}`),
    ...(storageVersionOf(was) === storageVersionOf(is) ? [] : [`stores ${storageVersionOf(is)}`]),
  ];
  return parts.join(', ') || undefined;
}

function describeController(was: Deployment | undefined, is: Deployment): string[] {
  if (!was) return [`controller is created: ${nameOf(is)}`];
  return containersOf(is.spec.template.spec).flatMap((container) => {
    const old = containersOf(was.spec.template.spec).find(({ name }) => name === container.name);
    const [before, after] = [parseFlags(old?.args), parseFlags(container.args)];
    const flags = [...new Set([...before.keys(), ...after.keys()])].flatMap((name) => {
      const [a, b] = [before.get(name)?.join(' '), after.get(name)?.join(' ')];
      if (a === b) return [];
      return b === undefined ? `flag removed: ${a}` : a === undefined ? `flag added: ${b}` : `flag: ${a} -> ${b}`;
    });
    return old?.image === container.image ? flags : [`image: ${old?.image ?? 'none'} -> ${container.image}`, ...flags];
  });
}

function describeRules(was: KubeObject | undefined, is: KubeObject): string[] {
  if (!hasOwnRules(is)) return [];
  return Object.entries({ gains: grantsBeyond(is, was), loses: grantsBeyond(was, is) }).flatMap(([change, grants]) => {
    const lines = [...grants].map(([target, verbs]) => `${target} (${[...verbs].join(' ')})`);
    return lines.length > 0 ? `${nameOf(is)} ${change}: ${listed(lines, 4)}` : [];
  });
}
