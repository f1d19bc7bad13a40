/** The verdicts on what the nodes run: Kubernetes, the image, and the measurements that let that image join. */

import { cause, messageOf, refusal } from '../../../api/errors.js';
import { say } from '../../../api/reasons.js';
import { advice, option } from '../../../api/remedies.js';
import type { Check } from '../../../api/run.js';
import type { KubeClient } from '../../../kube/client.js';
import { refOf } from '../../../kube/objects.js';
import { CONFIG_MAP, type ConfigMap } from '../../../kube/types.js';
import { minorOf } from '../../../lib/kubernetes-versions.js';
import { compareVersions } from '../../../lib/versions.js';
import { failure, warning } from '../../../run/checks.js';
import { assertSameComponents, componentsConfigMap } from '../cluster/components.js';
import { type NodeSpec, SYSTEM } from '../cluster/node-version.js';
import type { Platform } from '../cluster/platform.js';
import { sameReference } from '../cluster/rollout.js';
import type { UpgradeConstellationInput } from '../input.js';
import { notApplied, type PlannedPart, planPart } from '../parts.js';
import { type CatalogueSource, notInCatalogue, type OpenCatalogue, releaseIn } from '../sources/catalogue.js';
import { type ImagePath, isRelease, parseImagePath, shortPathOf } from '../sources/image-path.js';
import {
  assertNoPlaceholder,
  differences,
  type Measurements,
  parseMeasurements,
  sameMeasurements,
  weakenings,
} from '../sources/measurements.js';
import { fetchMeasurements, resolveImage, type VersionApi } from '../sources/version-api.js';
import { lacksFeatureGate } from '../steps/kubeadm.js';
import { isUpgrade, reaches } from '../versions.js';
import type { ClusterState } from './cluster-state.js';

interface NodesRequest extends Pick<ClusterState, 'era' | 'spec' | 'platform'> {
  input: UpgradeConstellationInput;
  /** The nodes have not all reached `spec`, and this run will not wait until they have. */
  midRollout: boolean;
  apiServer: string;
}

export interface KubernetesChange {
  version: string;
  components: ConfigMap;
  setsFeatureGate: boolean;
  /** The release of upstream's whose components these are, where they come from one. */
  release?: string | undefined;
}

export interface ImagePlan {
  image?: PlannedPart<Pick<NodeSpec, 'image' | 'imageVersion'>> | undefined;
  measurements?: PlannedPart<Measurements> | undefined;
  checks: Check[];
}

/** `services` is the version that the services will have. Each release has its own components for a Kubernetes version. */
export async function planKubernetes(
  kube: KubeClient,
  catalogue: CatalogueSource,
  request: NodesRequest,
  services = request.spec.imageVersion,
): Promise<PlannedPart<KubernetesChange> | undefined> {
  const asked = request.input.kubernetesVersion?.replace(/^(?=\d)/, 'v');
  if (asked === undefined) return undefined;
  const { kubernetesClusterVersion: current, kubernetesComponentsReference: name } = request.spec;
  return planPart({ name: 'kubernetes', from: current, to: asked }, async (part) => {
    const version = /^v\d+\.\d+$/.test(asked) ? await newestPatch(catalogue, services, current, asked) : asked;
    part.to = version;
    if (!isNextStep(current, version, request)) return undefined;
    // The operator only logs that kubeadm failed, so the control plane may be short of the spec for good.
    if (!reaches(request.apiServer, minorOf(current)) && minorOf(version) !== minorOf(current)) {
      throw refusal(
        'constellation/api-server-behind',
        say`The API server is still ${{ apiServer: request.apiServer }}, so ${{ version }} is more than one minor.`,
        `Find in the operator's log why kubeadm has not reached ${current}.`,
      );
    }
    const { lists, release } = await componentListsOf(await catalogue.require(), services);
    const list = lists[version];
    if (!list) throw notListed(version, lists, release);
    const inUse = name ? await kube.get<ConfigMap>({ ...CONFIG_MAP, namespace: SYSTEM, name }) : undefined;
    const components = componentsConfigMap(version, list, inUse, release);
    const existing = await kube.get<ConfigMap>(refOf(components));
    if (existing) assertSameComponents(existing, components);
    return { version, components, setsFeatureGate: await lacksFeatureGate(kube, version), release };
  });
}

async function newestPatch(
  catalogue: CatalogueSource,
  services: string,
  current: string,
  minor: string,
): Promise<string> {
  const stays = minorOf(current) === minorOf(minor);
  if (!stays) isUpgrade(current, minor);
  const { lists, release } = await componentListsOf(
    await (stays ? catalogue.consult() : catalogue.require()),
    services,
  );
  const patches = [...Object.keys(lists), current].filter((each) => minorOf(each) === minorOf(minor));
  const newest = patches.sort(compareVersions).at(-1);
  if (!newest) throw notListed(minor, lists, release);
  return newest;
}

async function componentListsOf(catalogue: OpenCatalogue | undefined, services: string) {
  const release = await releaseIn(catalogue, services);
  return { lists: release?.kubernetes ?? catalogue?.kubernetes ?? {}, release: release?.version };
}

function notListed(version: string, lists: object, release: string | undefined) {
  if (!release) return notInCatalogue(say`Kubernetes ${{ version }} for the cluster's services`, Object.keys(lists));
  const text = say`${{ release }} does not support Kubernetes ${{ version }}.`;
  return refusal('constellation/kubernetes-unsupported', text, `Ask for one of: ${Object.keys(lists).join(', ')}.`);
}

/** The spec is what an upgrade is measured from, which holds only once the nodes have reached it. */
function isNextStep(current: string, target: string, { midRollout }: NodesRequest): boolean {
  if (!isUpgrade(current, target)) return false;
  if (!midRollout || minorOf(current) === minorOf(target)) return true;
  throw refusal(
    'constellation/nodes-behind',
    say`Some nodes have not reached ${{ from: current }}, so for them ${{ to: target }} may be more than one minor.`,
    `Let that rollout end first, or ask for a patch of ${minorOf(current)}.`,
  );
}

/** An image and its measurements change together or not at all: with only one of them, no new node can join. */
export async function planImage(
  api: VersionApi,
  request: NodesRequest,
  live: Measurements | undefined,
): Promise<ImagePlan> {
  const { input, spec, platform, era } = request;
  const path = () => parseImagePath(input.image ?? spec.imageVersion);
  const image =
    input.image === undefined
      ? undefined
      : await planPart({ name: 'image', from: spec.imageVersion, to: input.image }, async () => {
          if (!isNextStep(spec.imageVersion, path().version, request)) return undefined;
          return { image: await resolveImage(api, path(), platform), imageVersion: path().version };
        });
  if (!live || !(input.measurements || input.fetchMeasurements || image?.change)) return { image, checks: [] };

  const measurements = await planPart({ name: 'measurements' }, async (part) => {
    const assertImageAccepted = () => {
      if (image?.part.state !== 'refused') return;
      throw refusal(
        'constellation/image-refused',
        'They are for an image that is refused, and would keep new nodes out.',
        'Correct the image.',
      );
    };
    if (!input.measurements) assertImageAccepted();
    const given = input.measurements ?? (await fetchMeasurements(api, path(), platform));
    const wanted = parseMeasurements(given, era, 'They');
    assertNoPlaceholder(wanted);
    if (sameMeasurements(live, wanted)) return undefined;
    assertImageAccepted();
    if (!image?.change) await assertImageIsInUse(api, path, request);
    part.to = describeRegisters(differences(live, wanted).length, input.measurements ? 'as given' : 'signed');
    return wanted;
  });

  const planned = withGuard(input, live, image, measurements);
  if (!planned.image?.change || !input.measurements) return planned;
  planned.checks.push(...(await compareWithSigned(api, path(), platform, measurements.change, live)));
  return planned;
}

export function describeRegisters(count: number, origin: string): string {
  return `${count} ${count === 1 ? 'register changes' : 'registers change'} (${origin})`;
}

/** Refuses measurements that enforce less than the live ones, and an image whose measurements are refused. */
export function withGuard(
  { waive }: Pick<UpgradeConstellationInput, 'waive'>,
  live: Measurements,
  image: ImagePlan['image'],
  measurements: PlannedPart<Measurements>,
): ImagePlan {
  const weaker = measurements.change ? weakenings(live, measurements.change) : [];
  const text = say`The new measurements enforce less than the live ones: ${{ changes: weaker.join(', ') }}.`;
  const checks = weaker.length > 0 ? [failure('measurement-guard/weaker', text, 'Keep those registers enforced.')] : [];
  if (checks.length > 0 && !waive?.includes('measurement-guard')) {
    const why = cause('constellation/weaker', 'They enforce less than the live ones.', '');
    measurements.part = notApplied({ name: 'measurements' }, [why]).part;
  }
  if (image?.change && !measurements.change && measurements.part.state === 'refused') {
    const text = 'Its measurements are refused, so its nodes could not join.';
    const why = cause('constellation/measurements-refused', text, 'Correct the measurements.');
    return { image: notApplied(image.part, [why]), measurements, checks };
  }
  return { image, measurements, checks };
}

/** Given measurements need no signature, since a user may have built the image or measured it. */
async function compareWithSigned(
  api: VersionApi,
  path: ImagePath,
  platform: Platform,
  changed: Measurements | undefined,
  live: Measurements,
): Promise<Check[]> {
  const given = changed ?? live;
  try {
    const signed = await fetchMeasurements(api, path, platform);
    const others = Object.keys(signed).filter(
      (index) => given[index] && given[index].expected !== signed[index]?.expected,
    );
    if (others.length === 0) return [];
    const differ = say`differ from the signed ones in register ${{ registers: others.join(', ') }}`;
    const remedy = advice`Take the signed ones with ${option('fetchMeasurements', true)}.`;
    if (changed || others.every((index) => given[index]?.warnOnly)) {
      return [warning('unsigned-measurements/differ', say`The given measurements ${differ}.`, remedy)];
    }
    const text = say`The image changes and the measurements do not. They ${differ}, so no new node could join.`;
    return [failure('same-measurements/differ', text, remedy)];
  } catch (caught) {
    api.signal?.throwIfAborted();
    const error = messageOf(caught);
    const unchecked = say`The given measurements were not compared with the signed ones. ${{ error }}`;
    if (changed) return [warning('unsigned-measurements/not-compared', unchecked)];
    const text = say`The image changes and the measurements do not, and there are no signed ones to tell whether its nodes could join. ${{ error }}`;
    return [failure('same-measurements/not-compared', text, "Give the new image's measurements.")];
  }
}

/** Each ref and stream has an image of its own for one version, and with another's measurements no node can join. */
async function assertImageIsInUse(api: VersionApi, path: () => ImagePath, { input, spec, platform }: NodesRequest) {
  if (input.measurements && (input.image === undefined || isRelease(path()))) return;
  // A run that keeps its image must work without the version API, so only an answer counts against it.
  const resolve = (marketplace: boolean) =>
    resolveImage(api, path(), { ...platform, marketplace }).catch(() => undefined);
  const [plain, fromMarketplace = ''] = await Promise.all([resolve(false), resolve(true)]);
  if (!plain || [plain, fromMarketplace].some((each) => sameReference(each, spec.image))) return;
  throw refusal(
    'constellation/other-image',
    say`They are for ${{ path: shortPathOf(path()) }} (${{ reference: plain }}), and the cluster keeps the image ${{ image: spec.image }}.`,
    "Name the ref and stream of the cluster's own image, or give its measurements with a plain version.",
  );
}
