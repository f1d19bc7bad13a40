import { messageOf, Refusal } from '../../../api/errors.js';
import type { KubeObject } from '../../../kube/objects.js';
import { containersOf, type Deployment } from '../../../kube/workloads.js';
import { CERT_MANAGER } from '../../../releases/labels.js';
import type { Releases } from '../../../releases/releases.js';
import { parseImage } from '../../../releases/render/manifest.js';
import type { Tables } from '../../../releases/support.js';
import { installedVersionOf } from '../cert-manager/installed.js';
import { chooseVersion } from '../cert-manager/plan.js';
import type { PlanUpgradeInput } from '../input.js';
import { RUNS_PODS } from '../install/converge.js';
import { crdsOfRelease, renderDefaults, sourceOf } from '../install/settings/render.js';
import { coreOf, type InstalledProvider, inventoryOf, PROVIDER } from '../inventory.js';
import { routeOf } from '../plan/route.js';
import { targetsOf } from '../plan/targets.js';

export interface MirroredRelease {
  /** The inventory name, or `cert-manager`. */
  name: string;
  provider?: InstalledProvider;
  version: string;
  files: { name: string; content: Buffer }[];
}

export interface MirrorContents {
  releases: MirroredRelease[];
  /** The cert-manager that the plan ends with. */
  certManagerVersion?: string;
  /** Of the releases that would be installed, as published. */
  images: string[];
  warnings: string[];
}

/** Fetches every release that planning and applying this request would read: those installed, each hop, and the targets. */
export async function fetchContents(
  tables: Tables,
  releases: Releases,
  exported: KubeObject[],
  request: PlanUpgradeInput,
) {
  const records = exported.filter(({ kind }) => kind === PROVIDER.kind);
  const inventory = inventoryOf(records, exported);
  const core = coreOf(inventory);
  const targets = await targetsOf(tables, releases, inventory, request);
  const coreTarget = targets.find(({ provider }) => provider === core);
  const contents: MirrorContents = { releases: [], images: [], warnings: [] };
  const { images, warnings } = contents;

  async function take(provider: InstalledProvider | undefined, installed: string | undefined, upcoming: string[]) {
    const source = sourceOf(releases, provider);
    const fetch = async (version: string) => {
      const files = await releases.files(provider ?? CERT_MANAGER, version);
      contents.releases.push({ name: source.name, provider, version, files });
    };
    for (const version of upcoming) {
      await fetch(version);
      images.push(...imagesIn(await renderDefaults(source, version)));
    }
    if (installed === undefined || upcoming.includes(installed)) return;
    await fetch(installed).catch((error: unknown) => {
      const consequence = 'so its settings cannot be told from its defaults';
      warnings.push(`The installed ${source.name} ${installed} is left out, ${consequence}: ${messageOf(error)}`);
    });
  }

  await Refusal.collect(
    inventory.map(async (provider) => {
      const target = targets.find((each) => each.provider === provider && each.needed);
      if (!target) return take(provider, provider.version, []);
      const crds = await crdsOfRelease(sourceOf(releases, provider), provider.version).catch(() => []);
      const route = await routeOf(releases, target, crds, coreTarget);
      warnings.push(...route.checks.map(({ message }) => message));
      return take(provider, provider.version, route.versions);
    }),
  );
  if (!request.skipCertManager) {
    const installed = installedVersionOf(exported);
    const version = await chooseVersion(releases, installed, coreTarget?.version ?? core.version, request);
    await take(undefined, installed, version === installed ? [] : [version]);
    contents.certManagerVersion = version;
    if (!installed)
      warnings.push("No Deployment of clusterctl's cert-manager was seen, so its installed release is left out.");
  }
  if (releases.mismatches.length > 0) throw new Refusal(releases.mismatches);
  contents.releases.sort(
    (a, b) => a.name.localeCompare(b.name) || a.version.localeCompare(b.version, 'en', { numeric: true }),
  );
  warnings.unshift(...releases.warnings.map(({ message }) => message));
  return { ...contents, images: [...new Set(images)].sort() };
}

/** Also those that a flag names, such as cert-manager's ACME solver. */
function imagesIn(objects: KubeObject[]): string[] {
  const workloads = objects.filter(({ kind }) => RUNS_PODS.includes(kind)) as Deployment[];
  return workloads
    .flatMap(({ spec }) => containersOf(spec.template.spec))
    .flatMap(({ image, args = [] }) => [
      image,
      ...args.flatMap((arg) => /image=(.+)$/.exec(arg)?.[1] ?? []).filter(parseImage),
    ]);
}
