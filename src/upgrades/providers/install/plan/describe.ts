import { isDeepStrictEqual } from 'node:util';
import { listed } from '../../../../api/reasons.js';
import { differences } from '../../../../kube/compare.js';
import { type Crd, isCrd, servedVersionsOf, storageVersionOf } from '../../../../kube/crds.js';
import { type KubeObject, keyOf, nameOf } from '../../../../kube/objects.js';
import { containersOf, type Deployment, isDeployment } from '../../../../kube/workloads.js';
import { describeDifference } from '../../../differences.js';
import { indexOf, withoutSchema } from '../installation.js';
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
    return isDeepStrictEqual(was, is)
      ? []
      : [`spec.versions[${name}]: ${!was ? 'added' : !is ? 'removed' : 'changed'}`];
  });
}

/** What an operator looks for first: images, flags, permissions and CRD versions. */
export function highlightsOf(before: KubeObject[], after: KubeObject[]): string[] {
  const old = indexOf(before);
  const pairs = after.map((object) => ({ was: old.get(keyOf(object)), is: object }));
  const versionChanges = new Map<string, string[]>();
  for (const { was, is } of pairs) {
    const change = isCrd(is) ? describeVersions(was as Crd | undefined, is) : undefined;
    if (change) versionChanges.set(change, [...(versionChanges.get(change) ?? []), (is as Crd).spec.names.kind]);
  }
  return [
    ...pairs.flatMap(({ was, is }) => (isDeployment(is) ? describeController(was as Deployment | undefined, is) : [])),
    ...pairs.flatMap(({ was, is }) => describeRules(was, is)),
    ...[...versionChanges].map(([change, kinds]) => `CRD ${change}: ${listed(kinds)}`),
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
      return a === b
        ? []
        : [b === undefined ? `flag removed: ${a}` : a === undefined ? `flag added: ${b}` : `flag: ${a} -> ${b}`];
    });
    return [
      ...(old?.image === container.image ? [] : [`image: ${old?.image ?? 'none'} -> ${container.image}`]),
      ...flags,
    ];
  });
}

interface Rule {
  apiGroups?: string[];
  resources?: string[];
  nonResourceURLs?: string[];
  verbs?: string[];
}

function describeRules(was: KubeObject | undefined, is: KubeObject): string[] {
  if ((is.kind !== 'Role' && is.kind !== 'ClusterRole') || is.aggregationRule) return [];
  const [before, after] = [grantsOf(was), grantsOf(is)];
  const only = (a: Map<string, Set<string>>, b: Map<string, Set<string>>) =>
    [...a].flatMap(([resource, verbs]) => {
      const extra = [...verbs].filter((verb) => !b.get(resource)?.has(verb));
      return extra.length > 0 ? [`${resource} (${extra.join(' ')})`] : [];
    });
  const changes = { gains: only(after, before), loses: only(before, after) };
  return Object.entries(changes).flatMap(([verb, grants]) =>
    grants.length > 0 ? [`${nameOf(is)} ${verb}: ${listed(grants, 4)}`] : [],
  );
}

function grantsOf(role: KubeObject | undefined): Map<string, Set<string>> {
  const grants = new Map<string, Set<string>>();
  for (const { apiGroups = [], resources = [], nonResourceURLs = [], verbs = [] } of (role?.rules ?? []) as Rule[]) {
    const targets = apiGroups.flatMap((group) =>
      resources.map((resource) => (group ? `${resource}.${group}` : resource)),
    );
    for (const target of [...targets, ...nonResourceURLs])
      grants.set(target, new Set([...(grants.get(target) ?? []), ...verbs]));
  }
  return grants;
}
