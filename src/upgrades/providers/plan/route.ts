import { Refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import type { Check } from '../../../api/run.js';
import { type Crd, storageVersionOf } from '../../../kube/crds.js';
import { indexOf } from '../../../kube/objects.js';
import { minorsBetween } from '../../../lib/kubernetes-versions.js';
import { compareVersions } from '../../../lib/versions.js';
import { upgradesFrom } from '../../../releases/policy.js';
import type { Releases } from '../../../releases/releases.js';
import { MOST_MINORS } from '../../../releases/support.js';
import { failure } from '../../../run/checks.js';
import { strandedBy, strandedCheck } from '../install/migration-needs.js';
import { crdsOfRelease, sourceOf } from '../install/settings/render.js';
import type { Target } from './targets.js';

/** The versions that a provider is taken through, ending with its target. */
export interface Route {
  versions: string[];
  checks: Check[];
}

export interface RouteRequest {
  name: string;
  from: string;
  to: string;
  mostMinors: number;
  /** The provider's CRDs as they are now. */
  crds: Crd[];
  /** Asked only where one hop is not enough. */
  versions(): Promise<string[]>;
  /** Undefined for a tag with no release. */
  crdsOf(version: string): Promise<Crd[] | undefined>;
}

export async function routeOf(releases: Releases, target: Target, crds: Crd[], core?: Target): Promise<Route> {
  const { provider, version } = target;
  if (version === provider.version) return { versions: [version], checks: [] };
  // A provider that is released together with the core one, such as Docker's, keeps in step with it.
  const inStep = core?.provider.version === provider.version && core.version === version;
  const limited = provider.type === 'CoreProvider' || provider.name === 'kubeadm';
  const { versions, checks } = await findRoute({
    name: provider.label,
    from: provider.version,
    to: version,
    mostMinors: limited || inStep ? MOST_MINORS : Number.POSITIVE_INFINITY,
    crds,
    versions: () => releases.versions(provider),
    crdsOf: (each) =>
      crdsOfRelease(sourceOf(releases, provider), each).catch((error: unknown) => {
        if (each !== version && error instanceof Refusal && error.causes[0]?.check === 'version') return undefined;
        throw error;
      }),
  });
  return { versions, checks: checks.filter(({ name }) => limited || name !== 'skip-limit') };
}

/** Takes the longest safe hop each time. Where there is none, a failed check says why. */
export async function findRoute(request: RouteRequest): Promise<Route> {
  const { name, to, mostMinors } = request;
  const versions: string[] = [];
  const final = (await request.crdsOf(to)) ?? [];
  let { from, crds } = request;
  for (;;) {
    const stranded = strandedBy(crds, final);
    const tooFar = minorsBetween(from, to) > mostMinors;
    if (stranded.length === 0 && !tooFar) return { versions: [...versions, to], checks: [] };

    const hop = await longestHop(request, from, crds, tooFar ? undefined : final);
    if (!hop) {
      const text = say`${{ provider: name }} would go from ${{ from }} to ${{ to }}, more than ${{ count: mostMinors }} minors, and its repository has no release in between that is near enough.`;
      const tooLong = failure('skip-limit/no-release-between', text, 'Add such a release to the repository.');
      const check = stranded.length > 0 ? strandedCheck(`${name} ${to}`, stranded) : tooLong;
      return { versions: [...versions, to], checks: [check] };
    }
    versions.push(hop.version);
    from = hop.version;
    crds = hop.crds;
  }
}

/** With `final`, only a release that changes what is stored is worth its outage. */
async function longestHop(request: RouteRequest, from: string, crds: Crd[], final: Crd[] | undefined) {
  const between = upgradesFrom(from, await request.versions()).filter((each) => compareVersions(each, request.to) < 0);
  for (const version of between.filter((each) => minorsBetween(from, each) <= request.mostMinors)) {
    const next = await request.crdsOf(version);
    if (!next || strandedBy(crds, next).length > 0) continue;
    // A CRD that the release lacks stays as it is.
    const after = [...indexOf([...crds, ...next]).values()];
    const storage = (all: Crd[]) => JSON.stringify(all.map(storageVersionOf));
    const helps = !final || storage(strandedBy(after, final)) !== storage(strandedBy(crds, final));
    return helps ? { version, crds: after } : undefined;
  }
  return undefined;
}

/**
 * Lines the routes up at their ends, so that nothing gets to a new contract before the core provider does. Where a hop
 * ends the old contract, `endBy` is its index, and the shorter routes end there.
 */
export function alignRoutes<T>(routes: T[][], endBy?: number): T[][] {
  const hops = Math.max(0, ...routes.map((route) => route.length));
  const startOf = ({ length }: T[]) => Math.max(0, (endBy === undefined ? hops : endBy + 1) - length);
  return Array.from({ length: hops }, (_, hop) => routes.flatMap((route) => route[hop - startOf(route)] ?? []));
}
