import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { PROVIDER } from '../../lab/golden.js';
import { resetSamples, writeSampleRepository } from '../../lab/samples/index.js';
import { waitFor } from '../../lab/wait.js';
import { rolloutGap } from '../../src/kube/readiness.js';
import { CRD, DEPLOYMENT } from '../../src/kube/types.js';
import { startHarness } from './harness.js';

export const CORE = { ...DEPLOYMENT, namespace: 'capi-system', name: 'capi-controller-manager' };
export const INFRASTRUCTURE = { ...DEPLOYMENT, namespace: 'sample-system', name: 'sample-controller-manager' };
export const CLUSTER_CRD = { ...CRD, name: 'clusters.cluster.x-k8s.io' };
export const WEBHOOKS = {
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: 'ValidatingWebhookConfiguration',
  name: 'capi-validating-webhook-configuration',
};

export const core = (version, rest = {}) => ({ providers: { 'cluster-api': version }, hold: '0s', ...rest });

export function cluster(name, version = 'v1beta1', spec = {}) {
  return { apiVersion: `cluster.x-k8s.io/${version}`, kind: 'Cluster', metadata: { name, namespace: 'default' }, spec };
}

export const find = (objects, kind, name) =>
  objects.find((each) => each.kind === kind && (!name || each.metadata.name === name));
export const managerOf = (deployment) => deployment.spec.template.spec.containers[0];

/** An `edit` that alters one release. */
export const inRelease = (label, version, change) => (each, itsVersion, objects) =>
  each === label && itsVersion === version ? change(objects) : undefined;

/** One lab for a test file, which each test resets to the sample providers with `prepare`. */
export function useSamples() {
  const samples = {
    repository: (options = {}) => writeSampleRepository(join(samples.lab.dir, randomUUID()), options),

    /** `options` shape both what is installed and the repository; `cluster` adds to the worker's configuration. */
    async prepare({ cluster: settings, ...options } = {}) {
      await resetSamples(samples.lab, options);
      await samples.serve(options, settings);
    },

    /** Replaces the worker with one that has another repository. */
    async serve(options = {}, settings = {}) {
      await samples.worker?.stop();
      samples.config = samples.repository(options);
      samples.worker = await samples.harness.startWorker({ clusterctlConfig: samples.config, ...settings });
    },

    upgrade: (input) => samples.harness.run('upgradeProviders', input),
    start: (input) => samples.harness.start('upgradeProviders', input),
    get: (ref) => samples.lab.kube.get(ref),
    plan: async (input) => (await samples.harness.run('planUpgrade', input)).plan,

    /** Changes an object as an operator would. */
    async edit(ref, change, fieldManager = 'kubectl-edit') {
      await waitFor(`an edit of ${ref.name}`, async () => {
        const live = await samples.get(ref);
        change(live);
        return samples.lab.kube
          .replace(live, { fieldManager })
          .catch((error) => error.status !== 409 && Promise.reject(error));
      });
    },

    rolledOut: (ref) => waitFor(`${ref.name} to roll out`, async () => !rolloutGap(await samples.get(ref))),

    async inventory() {
      return Object.fromEntries(
        (await samples.lab.kube.list(PROVIDER)).map((each) => [each.metadata.name, each.version]),
      );
    },

    /** The version in a controller's image, once it is known to be up. */
    async running(ref) {
      const deployment = await samples.get(ref);
      expect(deployment.status.availableReplicas).toBeGreaterThan(0);
      return managerOf(deployment).image.split(':').at(-1);
    },

    /** Runs something, and gives its result once the audit log shows that pawl wrote nothing meanwhile. */
    async withoutWrites(work) {
      const mark = samples.lab.audit.mark();
      const result = await work();
      expect(await samples.lab.audit.writesSince(mark)).toEqual([]);
      return result;
    },

    /** The causes for which an upgrade is refused, as `check: message remedy`. */
    async refusal(input, type = 'upgradeProviders') {
      const result = await samples.withoutWrites(() => samples.harness.run(type, input));
      expect(result.outcome).toBe('refused');
      return result.causes.map(({ check, message, remedy }) => `${check}: ${message} ${remedy}`);
    },
  };
  beforeAll(async () => {
    samples.harness = await startHarness();
    samples.lab = samples.harness.lab;
  });
  afterEach(() => samples.harness.clear());
  afterAll(() => samples.harness?.stop());
  return samples;
}

/** Without the warning that the lab's Kubernetes is newer than the samples of v1.10 and of cert-manager support. */
export const warningsOf = ({ warnings }) =>
  warnings.filter((each) => !/^(Cluster API v1.10|cert-manager v1.1[67]).\S+ supports Kube/.test(each));

export const matching = (pattern) => expect.stringMatching(pattern);
export const checksNamed = (plan, name) =>
  plan.checks.filter((check) => check.name === name).map(({ level, message }) => `${level}: ${message}`);
