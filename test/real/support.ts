import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { expect } from 'vitest';
import { startFaultProxy } from '../../lab/fault-proxy.js';
import { PROVIDER } from '../../lab/golden.js';
import { startRealLab } from '../../lab/real/lab.js';
import { programOf } from '../../lab/real/programs.js';
import { runnableState, TO_1_14, writeRunnableConfig } from '../../lab/real/releases.js';
import { RealWorkload } from '../../lab/real/workload.js';
import { waitFor } from '../../lab/wait.js';
import { conditionOf, refOf } from '../../src/kube/objects.js';
import { DEPLOYMENT, LEASE, POD, SECRET } from '../../src/kube/types.js';
import { readLockTable } from '../../src/run/lock/table.js';
import { runCli, startCli } from '../support/cli.js';

/** A management cluster as `clusterctl init` leaves it before an upgrade, with the real controllers running. */
export async function startManagement(upgrade, kubernetes, edit = (objects) => objects) {
  const lab = await startRealLab({ kubernetes });
  expect(await lab.kube.serverVersion()).toContain(`v${kubernetes}`);
  await lab.load(edit(runnableState(`init-${upgrade.from}`)));
  return managementOf(lab, writeRunnableConfig(lab.dir, upgrade));
}

export function managementOf(lab, config) {
  const env = { KUBECONFIG: lab.kubeconfig, PAWL_HOME: join(lab.dir, 'home') };

  return {
    lab,
    config,
    env,

    /** Runs the command with no Temporal server of the test's, and expects it to succeed. */
    async pawl(...args) {
      const { status, stdout, text } = await runCli([...args, '-o', 'json'], { env });
      expect(status, text).toBe(0);
      return JSON.parse(stdout);
    },

    async clusterctl(...args) {
      const own = { ...env, CLUSTERCTL_DISABLE_VERSIONCHECK: 'true', XDG_CONFIG_HOME: join(lab.dir, 'xdg') };
      const program = programOf(`clusterctl:${TO_1_14.to}`);
      const { status, text } = await runCli([...args, '--config', config], { env: own, program });
      expect(status, text).toBe(0);
      return text;
    },

    /** One cluster without a ClusterClass and one with, by default each of three control plane Machines and two workers. */
    twoClusters: (options = {}) =>
      Promise.all(
        [false, true].map((topology) =>
          new RealWorkload(lab, { name: topology ? 'classy' : 'plain', topology, ...options }).create(),
        ),
      ),

    /** The versions that the inventory records, and that the providers' pods run. */
    async versions() {
      const deployments = await lab.kube.list(DEPLOYMENT, { labels: 'cluster.x-k8s.io/provider' });
      const recorded = (await lab.kube.list(PROVIDER)).map(({ version }) => version);
      return [...new Set([...recorded, ...deployments.map(tagOf)])];
    },

    /** The pods that exist and hold a Lease, by their Deployments' names. */
    async leaders() {
      const holders = (await lab.kube.list(LEASE)).map(({ spec }) => spec.holderIdentity ?? '');
      return (await lab.kube.list(POD))
        .filter(({ metadata }) => holders.some((holder) => holder.startsWith(metadata.name)))
        .map(({ metadata }) => metadata.name.replace(/(-\w+){2}$/, ''))
        .sort();
    },

    /** Has cert-manager issue a certificate, and gives its version. */
    async issueCertificate() {
      const metadata = { name: randomUUID(), namespace: 'default' };
      const create = (kind, spec) => lab.kube.create({ apiVersion: 'cert-manager.io/v1', kind, metadata, spec });
      await create('Issuer', { selfSigned: {} });
      const spec = { secretName: metadata.name, commonName: 'example.com', issuerRef: { name: metadata.name } };
      const certificate = refOf(await create('Certificate', spec));
      await waitFor(
        'a certificate',
        async () => conditionOf(await lab.kube.get(certificate), 'Ready')?.status === 'True',
      );
      expect(atob((await lab.kube.get({ ...SECRET, ...metadata })).data['tls.crt'])).toContain('BEGIN CERTIFICATE');
      return tagOf(await lab.kube.get({ ...DEPLOYMENT, namespace: 'cert-manager', name: 'cert-manager' }));
    },
  };
}

export const ALL_LEADERS = [
  'capd-controller-manager',
  'capi-controller-manager',
  'capi-kubeadm-bootstrap-controller-manager',
  'capi-kubeadm-control-plane-controller-manager',
  'cert-manager',
  'cert-manager-cainjector',
];

const tagOf = (deployment) => deployment.spec.template.spec.containers[0].image.split(':').at(-1);

export async function machineIds(clusters) {
  const machines = (await Promise.all(clusters.map((cluster) => cluster.list('Machine')))).flat();
  return machines.map(({ metadata }) => `${metadata.name}${metadata.deletionTimestamp ? ' deleting' : ''}`).sort();
}

/** Scaling up shows that the controllers are at work, so only then does it mean something that no Machine has rolled. */
export async function expectScalingAndNoRoll(clusters, before) {
  expect(await machineIds(clusters)).toEqual(before);
  await Promise.all(clusters.map((cluster) => cluster.scale({ controlPlane: 5, workers: 3 })));
  expect(await machineIds(clusters)).toEqual(expect.arrayContaining(before));
  await Promise.all(clusters.map((cluster) => cluster.scale({ controlPlane: 3, workers: 1 })));
  expect(await machineIds(clusters)).toHaveLength(clusters.length * 4);
}

/**
 * Runs a command, and runs it again each time that it is killed: as it enters each step, and after each step's first
 * change to the cluster. Gives its last result, and the ids of the steps in which it was killed.
 */
export async function runKilledInEachStep(lab, args, env, scope = 'cluster') {
  const proxy = await startFaultProxy(lab);
  const moments = new Set();
  const steps = new Set();
  let command;
  proxy.intercept = ({ isWrite, path }) => {
    const entering = path.includes('/configmaps/pawl-claims');
    if (!isWrite || (!entering && /\/(leases|events|upgrades)\b|pawl-system\/secrets/.test(path))) return undefined;
    return {
      async after() {
        const step = (await readLockTable(lab.kube)).locks.find((lock) => lock.scope === scope)?.position.step;
        if (!step || moments.has(`${step} ${entering}`)) return;
        moments.add(`${step} ${entering}`);
        steps.add(step);
        await command.kill();
      },
    };
  };
  try {
    for (;;) {
      const line = [...args, '--heartbeat-timeout', '5s', '-o', 'json'];
      command = startCli(line, { env: { ...env, KUBECONFIG: proxy.kubeconfig } });
      const { status, stdout, text } = await command.ended;
      if (status === 'SIGKILL') continue;
      expect(status, text).toBe(0);
      return { result: JSON.parse(stdout), steps: [...steps] };
    }
  } finally {
    await proxy.stop();
  }
}
