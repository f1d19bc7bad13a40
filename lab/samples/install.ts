import { type Condition, conditionOf, dig, type KubeObject, nameOf, refOf } from '../../src/kube/objects.js';
import { CRD, DEPLOYMENT, NAMESPACE } from '../../src/kube/types.js';
import { CLUSTERCTL_LABEL, PROVIDER_LABEL } from '../../src/releases/labels.js';
import { PROVIDER } from '../golden.js';
import type { Lab } from '../lab.js';
import { createWhenAdmitted } from '../load.js';
import { ISSUER } from '../stand-ins/cert-manager.js';
import { timestamp } from '../stand-ins/world.js';
import { waitFor, waitForSuccess } from '../wait.js';
import { wipe } from '../wipe.js';
import { openCrd } from './parts.js';
import {
  DEFAULT_CERT_MANAGER,
  type ReleaseOptions,
  SAMPLE_PROVIDERS,
  SAMPLE_VARIABLES,
  sampleRelease,
} from './releases.js';

/** Each version may be `false`, to leave that part out. Core cannot start without a cert-manager. */
export interface InstallOptions extends ReleaseOptions {
  /** Default: v1.10.0. */
  core?: string | false;
  /** Default: v0.1.0. */
  infrastructure?: string | false;
  /** Default: v1.16.3. */
  certManager?: string | false;
}

type Stage = 'definitions' | 'built-in' | 'deployments' | 'custom' | 'webhooks';

const CORE_LABEL = `${CLUSTERCTL_LABEL}/core`;
const HOUR_MS = 60 * 60 * 1000;

/** What `clusterctl init` would create. Written apart from pawl's own rendering, so that it can check it. */
export function installedSamples(options: InstallOptions = {}): KubeObject[] {
  const { core = 'v1.10.0', infrastructure = 'v0.1.0', certManager = DEFAULT_CERT_MANAGER } = options;
  const inventory = { [CORE_LABEL]: 'inventory' };
  const crd = { group: CLUSTERCTL_LABEL, kind: PROVIDER.kind, versions: ['v1alpha3'], status: false };
  const objects = [openCrd({ ...crd, metadata: { labels: inventory } })];
  if (certManager) {
    for (const object of sampleRelease('cert-manager', certManager, options)) {
      const { metadata } = object;
      metadata.annotations = { ...metadata.annotations, [`cert-manager.${CLUSTERCTL_LABEL}/version`]: certManager };
      objects.push(labelled(object, { [CORE_LABEL]: 'cert-manager' }));
    }
  }
  for (const { label, name, type } of SAMPLE_PROVIDERS) {
    const version = type === 'CoreProvider' ? core : infrastructure;
    if (!version) continue;
    const release = substitute(sampleRelease(label, version, options), options.variables ?? SAMPLE_VARIABLES);
    const namespace = release.find(({ kind }) => kind === NAMESPACE.kind)?.metadata.name;
    const metadata = { name: label, namespace, labels: inventory };
    const record = { ...PROVIDER, metadata, providerName: name, type, version };
    objects.push(...[...release, record].map((object) => labelled(object, { [PROVIDER_LABEL]: label })));
  }
  return objects;
}

/** Leaves the cluster as `clusterctl init` would, with everything working. */
export async function installSamples(lab: Lab, options: InstallOptions = {}): Promise<void> {
  const objects = installedSamples(options);
  const createStage = (stage: Stage) =>
    Promise.all(
      objects.filter((each) => stageOf(each) === stage).map((each) => createWhenAdmitted(lab.kube, each, 'clusterctl')),
    );
  const crds = (await createStage('definitions')).filter(({ kind }) => kind === CRD.kind);
  await Promise.all(crds.map((crd) => backdate(lab, crd)));
  await createStage('built-in');
  await lab.waitUntilWorking([...(await createStage('deployments')), ...(await createStage('custom')), ...crds]);
  await lab.waitUntilWorking(await createStage('webhooks'));
  // The API server takes a moment to use a CA bundle that was just written.
  for (const issuer of objects.filter(({ kind }) => kind === ISSUER.kind)) {
    const patch = () => lab.kube.patch(refOf(issuer), 'merge', {}, { dryRun: true });
    await waitForSuccess("cert-manager's webhook to answer", patch);
  }
}

/** Brings a used lab to the state that `installSamples` gives a new one. See `wipe` for what survives. */
export async function resetSamples(lab: Lab, options: InstallOptions = {}): Promise<void> {
  lab.clearFaults();
  await wipe(lab);
  await installSamples(lab, options);
}

function stageOf({ apiVersion, kind }: KubeObject): Stage {
  if (kind === NAMESPACE.kind || kind === CRD.kind) return 'definitions';
  if (kind.endsWith('WebhookConfiguration')) return 'webhooks';
  if (kind === DEPLOYMENT.kind) return 'deployments';
  return /^[^.]+$|\.k8s\.io\//.test(apiVersion) ? 'built-in' : 'custom';
}

/** The API server holds every create for 2 s while a CRD is under 5 s old, which an installed cluster's are not. */
async function backdate(lab: Lab, crd: KubeObject): Promise<void> {
  const established = async () => {
    const live = await lab.kube.get(refOf(crd));
    return live && conditionOf(live, 'Established')?.status === 'True' && live;
  };
  const live = await waitFor(`${nameOf(crd)} to be established`, established);
  const lastTransitionTime = timestamp(Date.now() - HOUR_MS);
  const conditions = (dig(live, 'status', 'conditions') as Condition[]).map((each) => ({
    ...each,
    lastTransitionTime,
  }));
  const options = { subresource: 'status', fieldManager: 'kube-apiserver' } as const;
  await lab.kube.patch(refOf(crd), 'merge', { status: { conditions } }, options);
}

function labelled(object: KubeObject, labels: Record<string, string>): KubeObject {
  const all = { ...object.metadata.labels, [CLUSTERCTL_LABEL]: '', ...labels };
  return { ...object, metadata: { ...object.metadata, labels: all } };
}

/** Only `${NAME}` and `${NAME:=default}`, inside strings. */
function substitute(objects: KubeObject[], variables: Record<string, string>): KubeObject[] {
  const fill = (_match: string, name: string, fallback?: string) => {
    const value = variables[name] || (fallback ?? variables[name]);
    if (value === undefined) throw new Error(`The samples need the variable ${name}.`);
    return value;
  };
  return JSON.parse(JSON.stringify(objects), (_key, value) =>
    typeof value === 'string' ? value.replace(/\$\{(\w+)(?::=([^}]*))?\}/g, fill) : value,
  );
}
