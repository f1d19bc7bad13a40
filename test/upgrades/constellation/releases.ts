/** Whole runs between two releases of a catalogue that `pawl constellation catalogue` has made. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from 'vitest';
import { measurementsOf, referenceOf, startVersionApi } from '../../../lab/constellation/images.js';
import { SALT } from '../../../lab/constellation/index.js';
import { NodeOperator } from '../../../lab/constellation/operator.js';
import { installRelease, reportDaemonSets } from '../../../lab/constellation/releases.js';
import { builtImages } from '../../../lab/constellation/source.js';
import { INFRASTRUCTURE, initialValues, MASTER_SECRET, VARIANTS } from '../../../lab/constellation/workspace.js';
import { startFaultProxy } from '../../../lab/fault-proxy.js';
import { wipe } from '../../../lab/wipe.js';
import { keyOf } from '../../../src/kube/objects.js';
import { minorOf } from '../../../src/lib/kubernetes-versions.js';
import { makeCatalogue } from '../../../src/upgrades/constellation/catalogue/make.js';
import { crdsOf, loadChart, objectsIn } from '../../../src/upgrades/constellation/helm/chart.js';
import { runHelm } from '../../../src/upgrades/constellation/helm/helm.js';
import { readHistories, readRelease } from '../../../src/upgrades/constellation/helm/history.js';
import { mergeValues } from '../../../src/upgrades/constellation/helm/values.js';
import { chartFolder, openRelease } from '../../../src/upgrades/constellation/sources/release.js';
import { reaches } from '../../../src/upgrades/constellation/versions.js';
import { startHarness } from '../../support/harness.js';
import { inspector } from './support.js';

/** `sourceOf` gives the source tree of a tag. The result's fields are there once the tests run. */
export function releaseLab(sourceOf) {
  const releases = new Map();
  let api, operator, workspace, values, kubernetes, renderingFor;

  const it = {
    get operator() {
      return operator;
    },
    /** Is asked about every request but the one for the version. */
    intercept: undefined,

    async release(tag) {
      if (releases.has(tag)) return releases.get(tag);
      await makeCatalogue({ source: await sourceOf(tag), out: it.catalogue, release: tag, images: builtImages(tag) });
      saveImageFiles(tag);
      return releases.set(tag, await openRelease(join(it.catalogue, tag), tag)).get(tag);
    },

    /** A cluster as that release creates it, by default with its middle Kubernetes version, and a worker. */
    async create(tag, cloud, pick = -2) {
      const release = await it.release(tag);
      kubernetes = Object.keys(release.kubernetes).at(pick);
      const azureAttestation = cloud === 'azure' ? (await it.release('v2.8.0')).azureAttestation : undefined;
      workspace = await installRelease(it.lab, release, { cloud, kubernetes, azureAttestation });
      values = initialValues(release, workspace);
      if (isOperated(tag)) operator = new NodeOperator(it.lab.kube, kubernetes);
      await it.harness.startWorker({ kubeconfig: it.proxy.kubeconfig, constellation: it.sources });
    },

    /** All that a workspace would ask for: the services and, where nodes are replaced, the image and a Kubernetes patch. */
    async request(tag) {
      const supported = Object.keys((await it.release(tag)).kubernetes);
      const kubernetesVersion = supported.find((each) => minorOf(each) === minorOf(kubernetes)) ?? supported[0];
      // The endpoints and the id are left for pawl to find in the cluster.
      const infrastructure = {
        ...(minorOf(tag) === 'v2.10' && { name: INFRASTRUCTURE.name }),
        ...(minorOf(tag) === 'v2.13' && { inClusterEndpoint: INFRASTRUCTURE.inClusterEndpoint }),
        ...(minorOf(tag) === 'v2.14' && {
          ipCidrNode: INFRASTRUCTURE.ipCidrNode,
          inClusterEndpoint: INFRASTRUCTURE.inClusterEndpoint,
        }),
      };
      return {
        microserviceVersion: tag,
        infrastructure,
        yes: true,
        ...(operator && { image: tag, kubernetesVersion }),
      };
    },

    /** Upgrades, and compares what Helm has stored with what it renders from the workspace's own values. */
    async upgrade(tag, changes = {}) {
      const release = await it.release(tag);
      const request = { ...(await it.request(tag)), ...changes };
      const before = await it.deployed();
      const [renderedFor, target] = [kubernetes, request.kubernetesVersion ?? kubernetes];
      workspace.kubernetes = Object.keys(release.kubernetes).find((each) => minorOf(each) === minorOf(target));
      // A chart may ask for an API that it brings itself, so one that is new is rendered as its install finds the cluster:
      // without the CRDs in its templates, but with those in `crds`, which Helm creates before it renders.
      const installed = {};
      for (const [name, fresh] of [...initialValues(release, workspace)].filter(([each]) => !before[each])) {
        const chart = await loadChart(chartFolder(release.folder, name));
        if ((await crdsOf(chart.files)).length === 0) installed[name] = await template(name, chart, fresh, renderedFor);
      }
      const run = await it.harness.start('upgradeConstellation', request);
      const result = await run.result();
      expect(result.outcome, result.message).toBe('done');
      const history = JSON.stringify(await run.handle.fetchHistory(), (key, value) =>
        key === 'data' ? Buffer.from(value, 'base64').toString() : value,
      );
      for (const secret of [MASTER_SECRET, SALT]) expect(history + it.harness.logs.join('')).not.toContain(secret);

      kubernetes = target;
      const after = await it.deployed();
      const left = result.plan.details.parts.filter(({ state }) => state === 'leftToUpstream').map(({ name }) => name);
      for (const [name, fresh] of initialValues(release, workspace)) {
        const chart = await loadChart(chartFolder(release.folder, name));
        // As upstream does, pawl leaves a release whose chart has the same version.
        if ((before[name]?.version === chart.version && before[name].status === 'deployed') || left.includes(name)) {
          expect(after[name]).toEqual(before[name]);
          continue;
        }
        const expected = reaches(tag, '2.10') ? fresh : mergeValues(values.get(name), fresh);
        values.set(name, expected);
        expect(after[name], name).toMatchObject({ version: chart.version, status: 'deployed' });
        expect(after[name].config, name).toEqual(expected);
        expect(after[name].objects, name).toEqual(
          installed[name] ?? (await template(name, chart, expected, renderedFor)),
        );
      }
      if (request.image) workspace.image = tag;
      const { data, binaryData } = await it.cluster.joinConfig();
      const live = reaches(tag, '2.8')
        ? JSON.parse(data.attestationConfig).measurements
        : JSON.parse(data.measurements);
      expect([live, binaryData.measurementSalt]).toEqual([measurementsOf(workspace.image), SALT]);
      expect((await it.cluster.spec()).image).toBe(referenceOf(workspace.image));
      expect((await it.harness.run('upgradeConstellation', request)).outcome).toBe('nothingToDo');
      return result;
    },

    async manifests() {
      return Object.fromEntries(Object.entries(await it.deployed()).map(([name, { objects }]) => [name, objects]));
    },

    /** The latest revision of each Helm release. */
    async deployed() {
      const all = {};
      for (const [name, { latest }] of await readHistories(it.lab.kube)) {
        const { chart, config, manifest } = await readRelease(it.lab.kube, latest);
        const { number, status } = latest;
        all[name] = {
          version: chart.metadata.version,
          number,
          status,
          config: config ?? {},
          objects: comparable(manifest),
        };
      }
      return all;
    },
  };

  const isOperated = (tag) =>
    ['azure', 'gcp'].includes(workspace.cloud) || (workspace.cloud === 'aws' && reaches(tag, '2.8'));

  async function template(release, { files }, given, version) {
    const access = { ...it.lab.kube.access, server: it.proxy.server };
    const context = { access, signal: new AbortController().signal, redact: String };
    // With the server's APIs and objects, which some charts ask for.
    const flags = ['--is-upgrade', '--no-hooks', '--dry-run=server'];
    // Helm then takes the version from the server too.
    renderingFor = version;
    const result = await runHelm(context, { verb: 'template', release, chart: { files, values: given }, flags });
    renderingFor = undefined;
    expect(result.complaint).toBeUndefined();
    return comparable(result.stdout);
  }

  /** The version API has none of them, so each run shows that the saved ones are read. */
  function saveImageFiles(version) {
    const about = { ref: '-', stream: 'stable', version };
    const [reference, measurements] = [referenceOf(version), measurementsOf(version)];
    const listOf = (entry) => ({
      ...about,
      list: Object.entries(VARIANTS).map(([csp, attestationVariant]) => ({ csp, attestationVariant, ...entry })),
    });
    const files = reaches(version, '2.8')
      ? { 'info.json': listOf({ reference, region: 'eu-west-1' }), 'measurements.json': listOf({ measurements }) }
      : {
          'info.json': { ...about, azure: { cvm: reference }, gcp: { 'sev-es': reference } },
          'csp/azure/measurements.json': { csp: 'Azure', image: version, measurements },
          'csp/gcp/measurements.json': { csp: 'GCP', image: version, measurements },
        };
    for (const [name, content] of Object.entries(files)) {
      const path = join(it.catalogue, version, 'image', name);
      api.publish(path, JSON.stringify(content));
      mkdirSync(dirname(path), { recursive: true });
      for (const file of [path, `${path}.sig`]) writeFileSync(file, api.files.get(file));
    }
  }

  beforeAll(async () => {
    [it.harness, api] = await Promise.all([startHarness(), startVersionApi()]);
    it.lab = it.harness.lab;
    it.cluster = inspector(it.lab);
    it.catalogue = join(it.lab.dir, 'catalogue');
    it.sources = { catalogue: it.catalogue, versionApi: `${api.url}/gone`, publicKey: api.publicKey };
    reportDaemonSets(it.lab);
    it.proxy = await startFaultProxy(it.lab);
    // The lab's API server is newer than any that Constellation has run.
    it.proxy.intercept = (request) => {
      if (!/^\/version\b/.test(request.path)) return it.intercept?.(request);
      const gitVersion = renderingFor ?? operator?.controlPlane ?? kubernetes;
      return { answer: { gitVersion, major: '1', minor: gitVersion.split('.')[1] } };
    };
  });
  afterEach(async () => {
    operator?.stop();
    operator = undefined;
    it.intercept = undefined;
    it.lab.clearFaults();
    await it.harness.clear();
    await wipe(it.lab);
  });
  afterAll(async () => {
    await Promise.all([it.proxy?.stop(), api?.stop()]);
    await it.harness?.stop();
  });
  return it;
}

/** Some charts make new keys and certificates each time that they are rendered. */
function comparable(manifest) {
  const steady = manifest.replace(/\bLS0tLS1CRUdJTi[\w+/=]+/g, 'PEM');
  return Object.fromEntries(objectsIn(steady, 'a manifest').map((object) => [keyOf(object), object]));
}
