import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { get } from 'node:https';
import { join } from 'node:path';
import { freePort, retryOnPortClash, spawnTethered, type TetheredProcess } from '../src/lib/tools/process.js';
import { currentPlatform } from '../src/lib/tools/program.js';
import { accessOf, kubeconfigOf, type Login } from './access.js';
import { AUDIT_POLICY, PRODUCT_USER } from './audit.js';
import { issueCertificate, type KeyPair } from './pki.js';
import { controlPlanePrograms, GO_TUNING } from './programs.js';
import { waitUntilUp } from './wait.js';

export interface ControlPlaneOptions {
  dir: string;
  productToken: string;
  /** The Unix socket that takes every call from the API server to a Service. */
  egressSocket: string;
  auditLog: string;
  /** More flags for kube-apiserver. */
  apiServerArgs: string[];
  kubernetes?: string;
  controllers?: string[];
}

export interface ControlPlane {
  admin: Login;
  adminKubeconfig: string;
  serving: KeyPair;
  restartApiServer(whileDown: () => void | Promise<void>): Promise<void>;
  stop(): Promise<void>;
}

/** The name by which pods know the API server. */
export const IN_CLUSTER_HOST = 'kubernetes.default.svc';

const CONTROLLERS =
  'deployment,replicaset,job,garbagecollector,namespace,serviceaccount,clusterrole-aggregation,endpoint,endpointslice,root-ca-cert-publisher';

export async function startControlPlane(options: ControlPlaneOptions): Promise<ControlPlane> {
  const [etcd, apiServer, controllerManager] = await controlPlanePrograms(options.kubernetes);
  const ca = await issueCertificate([]);
  const serving = await issueCertificate(['127.0.0.1', 'localhost', IN_CLUSTER_HOST], ca);
  const token = randomUUID();
  const processes: TetheredProcess[] = [];
  const spawn = (program: string, args: string[], env = {}) => {
    const started = spawnTethered(program, args, { env: { ...GO_TUNING.env, ...env } });
    processes.push(started);
    return started;
  };
  const stop = async () => void (await Promise.all(processes.map((each) => each.kill())));

  try {
    // etcd 3.4 starts on arm64 only if this names it.
    const etcdEnv = { ETCD_UNSUPPORTED_ARCH: currentPlatform().arch };
    const etcdUrl = await retryOnPortClash(() => startEtcd((args) => spawn(etcd, args, etcdEnv), options.dir));
    const flags = [`--etcd-servers=${etcdUrl}`, ...(await apiServerFlags(options, serving, token))];
    const launch = async (port: number) => {
      const admin = { server: `https://127.0.0.1:${port}`, ca: ca.cert, token };
      const server = spawn(apiServer, [`--secure-port=${port}`, ...flags]);
      await waitUntilUp('kube-apiserver', server, () => isReady(admin));
      return { admin, server, port };
    };
    let api = await retryOnPortClash(async () => launch(await freePort()));
    const adminKubeconfig = await save(options.dir, 'admin.kubeconfig', kubeconfigOf(api.admin));
    spawn(controllerManager, [
      `--kubeconfig=${adminKubeconfig}`,
      `--controllers=${[CONTROLLERS, ...(options.controllers ?? [])].join()}`,
      ...['--leader-elect=false', '--secure-port=0', '--profiling=false'],
      ...['--kube-api-qps=500', '--kube-api-burst=1000'],
    ]);
    const restartApiServer = async (whileDown: () => void | Promise<void>) => {
      await api.server.kill();
      await whileDown();
      api = await launch(api.port);
    };
    return { admin: api.admin, adminKubeconfig, serving, restartApiServer, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function startEtcd(spawn: (args: string[]) => TetheredProcess, dir: string): Promise<string> {
  const [client, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const server = spawn([
    `--data-dir=${join(dir, 'etcd')}`,
    ...[`--listen-client-urls=${client}`, `--advertise-client-urls=${client}`],
    ...[`--listen-peer-urls=${peer}`, `--initial-advertise-peer-urls=${peer}`, `--initial-cluster=default=${peer}`],
    ...['--unsafe-no-fsync', '--heartbeat-interval=50', '--election-timeout=250'],
  ]);
  await waitUntilUp('etcd', server, () => server.output().includes('ready to serve client requests'));
  return client;
}

async function apiServerFlags(options: ControlPlaneOptions, serving: KeyPair, adminToken: string): Promise<string[]> {
  const { dir } = options;
  const tokens = [
    `${adminToken},admin,admin,system:masters`,
    `"${options.productToken.replaceAll('"', '""')}",${PRODUCT_USER},${PRODUCT_USER}`,
  ];
  const connection = { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: options.egressSocket } } };
  const egress = {
    apiVersion: 'apiserver.k8s.io/v1beta1',
    kind: 'EgressSelectorConfiguration',
    egressSelections: [{ name: 'cluster', connection }],
  };
  const accountKey = await save(dir, 'service-accounts.key', (await issueCertificate([])).key);
  return [
    ...['--bind-address=127.0.0.1', '--advertise-address=127.0.0.1', '--endpoint-reconciler-type=none'],
    '--service-cluster-ip-range=127.77.0.0/24',
    `--tls-cert-file=${await save(dir, 'serving.crt', serving.cert)}`,
    `--tls-private-key-file=${await save(dir, 'serving.key', serving.key)}`,
    `--token-auth-file=${await save(dir, 'tokens.csv', tokens.join('\n'))}`,
    '--authorization-mode=RBAC',
    `--service-account-issuer=https://${IN_CLUSTER_HOST}`,
    ...[`--service-account-key-file=${accountKey}`, `--service-account-signing-key-file=${accountKey}`],
    `--egress-selector-config-file=${await save(dir, 'egress.json', JSON.stringify(egress))}`,
    `--audit-policy-file=${await save(dir, 'audit-policy.json', JSON.stringify(AUDIT_POLICY))}`,
    // A mark is an offset in the log, so the log must never rotate.
    ...[`--audit-log-path=${options.auditLog}`, '--audit-log-mode=blocking', '--audit-log-maxsize=1000000'],
    ...['--enable-priority-and-fairness=false', '--profiling=false', '--allow-privileged=true'],
    ...options.apiServerArgs,
  ];
}

async function isReady(admin: Login): Promise<boolean> {
  const access = accessOf(admin);
  try {
    const { agent, headers } = await access.credentials();
    return await new Promise((resolve) => {
      get(`${admin.server}/readyz`, { agent, headers, signal: AbortSignal.timeout(5_000) }, (response) => {
        resolve(response.resume().statusCode === 200);
      }).on('error', () => resolve(false));
    });
  } finally {
    access.close();
  }
}

async function save(dir: string, name: string, content: string): Promise<string> {
  await writeFile(join(dir, name), content, { mode: 0o600 });
  return join(dir, name);
}
