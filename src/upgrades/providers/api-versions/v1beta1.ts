/** Who in a management cluster still uses Cluster API's v1beta1, as an API or as a contract. Reads only. */
import { listed } from '../../../api/reasons.js';
import { type ComponentReport, V1BETA1_USERS, type V1beta1Report, type V1beta1User } from '../../../api/report.js';
import type { KubeClient } from '../../../kube/client.js';
import { groupOf, type KubeType, nameOf, versionOf } from '../../../kube/objects.js';
import { CRD } from '../../../kube/types.js';
import { withDeadline } from '../../../lib/deadline.js';
import { grouped } from '../../../lib/grouped.js';
import { PROVIDER_LABEL } from '../../../releases/labels.js';
import type { PlanContext } from '../../../run/operation.js';
import { faultText } from '../../../run/reporting.js';
import { referencesOf, selectorsOf } from '../checks/cluster-classes.js';
import { ONLY_V1BETA1 } from '../clusters.js';
import { filesNaming } from './files.js';
import { type IsOld, writersOf } from './writers.js';

const V1BETA1 = 'v1beta1';
const MOST_OF_A_KIND = 50;
const EXAMPLES = 3;
const GIT = { ms: 60_000, late: 'The repository was not read in 60 s.' };

/** The kinds of Cluster API's own repository. Other providers share the groups, and their v1beta1 does not end with it. */
const OWN_KINDS = new Map([
  ['cluster.x-k8s.io', /^/],
  ['addons.cluster.x-k8s.io', /^ClusterResourceSet/],
  ['ipam.cluster.x-k8s.io', /^IPAddress/],
  ['bootstrap.cluster.x-k8s.io', /^Kubeadm/],
  ['controlplane.cluster.x-k8s.io', /^Kubeadm/],
  ['infrastructure.cluster.x-k8s.io', /^(Docker|Dev)(Cluster|Machine)/],
]);

export const endsWithV1beta1: IsOld = ({ apiVersion, kind }) =>
  versionOf(apiVersion) === V1BETA1 && Boolean(OWN_KINDS.get(groupOf(apiVersion))?.test(kind));

type Provider = Pick<ComponentReport, 'name' | 'version' | 'contract'>;

/** `providers` have the contract that their release's metadata names, where that was read. Throws only when cancelled. */
export async function findV1beta1Users(context: PlanContext, providers: Provider[]): Promise<V1beta1Report> {
  const { kube, session, signal } = context;
  const unread: string[] = [];
  const reading = <Found>(what: string, work: Promise<Found[]>) =>
    work.catch((error: unknown): Found[] => {
      unread.push(`${what} could not be read. ${faultText(error)}`);
      return [];
    });
  const types = await reading("The kinds of Cluster API's objects", ownTypesIn(kube));
  const inObjects = async () => {
    const found = await writersOf(kube, types, endsWithV1beta1);
    for (const [why, kinds] of grouped(found.unread, (each) => each.why))
      unread.push(`The objects of ${listed(kinds.map(({ kind }) => kind))} could not be read. ${why}`);
    return found.writers.map(({ manager, count, examples }) => userOf('writer', manager, examples, count));
  };
  const inGit = async () => {
    const { files, tooLarge } = await withDeadline({ ...GIT, signal }, (limited) =>
      filesNaming({ ...context, signal: limited }, [V1BETA1], endsWithV1beta1),
    );
    if (tooLarge.length > 0) unread.push(`These files in Git are too large to read: ${listed(tooLarge)}.`);
    return files.map(({ path, types }) => userOf('file', path, types));
  };
  const found = await Promise.all([
    providers.flatMap(({ name, version = '', contract }) =>
      contract === V1BETA1 ? userOf('provider', name, [version]) : [],
    ),
    reading('The CRDs', inCrds(kube)),
    inObjects(),
    reading('The ClusterClasses', inClasses(kube, types)),
    session.settings.git ? reading('Git', inGit()) : [],
  ]);
  signal.throwIfAborted();
  const unknown = providers.filter(({ contract }) => !contract).map(({ name }) => name);
  if (unknown.length > 0) unread.push(`The contract of ${listed(unknown)} could not be read.`);
  const byKind = grouped(found.flat(), ({ kind }) => kind);
  const counts = Object.fromEntries(V1BETA1_USERS.map((kind) => [kind, byKind.get(kind)?.length ?? 0]));
  return {
    endsWith: session.settings.tables.contractEnds[V1BETA1],
    counts: counts as V1beta1Report['counts'],
    users: [...byKind.values()].flatMap((users) => users.slice(0, MOST_OF_A_KIND)),
    unread: unread.sort(),
    searchedGit: session.settings.git !== undefined,
  };
}

function userOf(kind: V1beta1User['kind'], name: string, examples: string[], count = examples.length): V1beta1User {
  return { kind, name, count, examples: examples.slice(0, EXAMPLES).map((each) => each.slice(0, 400)) };
}

/** Each kind in its most preferred version, which needs no conversion. */
async function ownTypesIn(kube: KubeClient): Promise<KubeType[]> {
  const apiVersions = (await Promise.all([...OWN_KINDS.keys()].map((group) => kube.versionsOf(group)))).flat();
  const served = await Promise.all(
    apiVersions.map(async (apiVersion) =>
      (await kube.resourcesOf(apiVersion)).map(({ kind }) => ({ apiVersion, kind })),
    ),
  );
  const own = served.flat().filter(({ apiVersion, kind }) => OWN_KINDS.get(groupOf(apiVersion))?.test(kind));
  return [...grouped(own, ({ kind }) => kind).values()].flatMap((versions) => versions.slice(0, 1));
}

/** By provider or, for one that clusterctl did not install, by API group. */
async function inCrds(kube: KubeClient): Promise<V1beta1User[]> {
  const crds = (await kube.list(CRD, { labels: ONLY_V1BETA1, metadataOnly: true })).map(({ metadata }) => metadata);
  const owners = grouped(crds, ({ labels, name }) => labels?.[PROVIDER_LABEL] ?? name.replace(/^[^.]*\./, ''));
  return [...owners].map(([owner, all]) =>
    userOf(
      'crds',
      owner,
      all.map(({ name }) => name),
    ),
  );
}

async function inClasses(kube: KubeClient, types: KubeType[]): Promise<V1beta1User[]> {
  const type = types.find(({ kind }) => kind === 'ClusterClass');
  const users: V1beta1User[] = [];
  for await (const each of type ? kube.each(type) : []) {
    const named = (what: string, all: KubeType[]) => all.filter(endsWithV1beta1).map(({ kind }) => `${what} ${kind}`);
    const uses = new Set([...named('patch for', selectorsOf(each)), ...named('reference to', referencesOf(each))]);
    if (uses.size > 0) users.push(userOf('clusterClass', nameOf(each).replace(/^\S+ /, ''), [...uses]));
  }
  return users;
}
