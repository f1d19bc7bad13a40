import { randomUUID } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KubeClient } from '../src/kube/client.js';
import type { KubeObject, KubeType } from '../src/kube/objects.js';
import { accessOf, kubeconfigOf } from './access.js';
import { Audit, PRODUCT_USER } from './audit.js';
import { type ControlPlane, startControlPlane } from './control-plane.js';
import { createWhenAdmitted, type LoadOptions, waitUntilWorking } from './load.js';
import type { KeyPair } from './pki.js';
import { World } from './stand-ins/world.js';
import { waitFor } from './wait.js';
import type { Informer, WatchOptions } from './watch.js';
import { KEEP } from './wipe.js';

export interface ClusterOptions {
  /** The product user's token. Default: random. */
  token?: string;
  /** More flags for kube-apiserver. */
  apiServerArgs?: string[];
  /** Such as `1.30.3`. Default: whatever is on PATH, else the lab's usual version. */
  kubernetes?: string;
  /** More controllers of kube-controller-manager, such as `disruption`. */
  controllers?: string[];
}

export interface KubeconfigOptions {
  server?: string;
  context?: string;
  token?: string;
}

export interface ClusterParts {
  dir: string;
  token: string;
  controlPlane: ControlPlane;
}

const RBAC = 'rbac.authorization.k8s.io';
const PRODUCT_BINDING = {
  apiVersion: `${RBAC}/v1`,
  kind: 'ClusterRoleBinding',
  metadata: { name: 'lab:pawl', labels: KEEP },
  roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: 'cluster-admin' },
  subjects: [{ apiGroup: RBAC, kind: 'User', name: PRODUCT_USER }],
};

/** A real control plane on loopback. A subclass gives it a node: one of stand-ins, or one that runs real programs. */
export abstract class LabCluster {
  readonly dir: string;
  readonly token: string;
  readonly server: string;
  /** The API server's CA, in PEM. */
  readonly ca: string;
  readonly servingCertificate: KeyPair;
  /** As the administrator, who is not audited. */
  readonly kube: KubeClient;
  readonly adminKubeconfig: string;
  /** As the product's user, who is. */
  readonly productKube: KubeClient;
  readonly kubeconfig: string;
  readonly audit: Audit;
  /** The watches and control loops that the node's parts share. They end with the lab. */
  readonly world: World;
  private readonly controlPlane: ControlPlane;

  constructor({ dir, token, controlPlane }: ClusterParts) {
    const { admin } = controlPlane;
    this.dir = dir;
    this.token = token;
    this.controlPlane = controlPlane;
    this.server = admin.server;
    this.ca = admin.ca;
    this.servingCertificate = controlPlane.serving;
    this.kube = new KubeClient(accessOf(admin));
    this.adminKubeconfig = controlPlane.adminKubeconfig;
    this.productKube = new KubeClient(accessOf({ ...admin, token }));
    this.kubeconfig = this.writeKubeconfig();
    this.audit = new Audit(pathsIn(dir).auditLog);
    this.world = new World(this.kube);
    process.on('exit', this.removeDir);
  }

  /** Starts the node, which takes the API server's calls to Services on this Unix socket. */
  abstract startNode(egressSocket: string): Promise<void>;
  protected abstract stopNode(): void | Promise<void>;
  /** Whether the object holds the CA that it asks cainjector for. */
  protected abstract hasCa(object: KubeObject): Promise<boolean>;

  /** Writes a new kubeconfig file, by default for the product's user, and returns its path. */
  writeKubeconfig({ server = this.server, context, token = this.token }: KubeconfigOptions = {}): string {
    const path = join(this.dir, `${randomUUID()}.kubeconfig`);
    writeFileSync(path, kubeconfigOf({ server, ca: this.ca, token }, context), { mode: 0o600 });
    return path;
  }

  watch<T extends KubeObject = KubeObject>(type: KubeType, options?: WatchOptions): Informer<T> {
    return this.world.watch<T>(type, options);
  }

  /** Creates the objects in order, as clusterctl does, and waits until they work. */
  async load(objects: KubeObject[], { fieldManager = 'clusterctl', wait = true }: LoadOptions = {}): Promise<void> {
    const created: KubeObject[] = [];
    for (const object of objects) created.push(await createWhenAdmitted(this.kube, object, fieldManager));
    if (wait) await this.waitUntilWorking(created);
  }

  /** Waits for these objects' rollouts, certificates and CA bundles. */
  waitUntilWorking(objects: KubeObject[]): Promise<void> {
    return waitUntilWorking(this.world, (object) => this.hasCa(object), objects);
  }

  /** Kills the API server, and returns once a new one is ready on the same port. */
  async restartApiServer(whileDown: () => void | Promise<void> = () => {}): Promise<void> {
    await this.controlPlane.restartApiServer(whileDown);
    this.world.wake();
  }

  async stop(): Promise<void> {
    this.world.stop();
    await this.stopNode();
    await this.controlPlane.stop();
    this.kube.access.close();
    this.productKube.access.close();
    process.off('exit', this.removeDir);
    this.removeDir();
  }

  private readonly removeDir = () => rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 });
}

export async function startCluster<T extends LabCluster>(
  { token = randomUUID(), apiServerArgs = [], kubernetes, controllers }: ClusterOptions,
  make: (parts: ClusterParts) => T,
): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), 'pawl-lab-'));
  const paths = pathsIn(dir);
  const options = { dir, productToken: token, apiServerArgs, kubernetes, controllers, ...paths };
  const controlPlane = await startControlPlane(options).catch((error) => {
    rmSync(dir, { recursive: true, force: true });
    throw error;
  });
  const lab = make({ dir, token, controlPlane });
  try {
    await lab.startNode(paths.egressSocket);
    await lab.kube.create(PRODUCT_BINDING, { fieldManager: 'lab' });
    const account = { apiVersion: 'v1', kind: 'ServiceAccount', namespace: 'default', name: 'default' };
    await waitFor('kube-controller-manager to start', () => lab.kube.get(account));
    return lab;
  } catch (error) {
    await lab.stop();
    throw error;
  }
}

function pathsIn(dir: string) {
  return { auditLog: join(dir, 'audit.log'), egressSocket: join(dir, 'egress.sock') };
}
