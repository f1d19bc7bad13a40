/** The pods' network: a bridge inside the private network namespace in which the whole lab runs. */
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readlinkSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { connect, createServer, type Server } from 'node:net';
import { networkInterfaces } from 'node:os';
import { type Duplex, pipeline } from 'node:stream';
import { promisify } from 'node:util';
import { spawnTethered } from '../../src/lib/tools/process.js';
import type { Services } from '../services.js';
import { waitFor } from '../wait.js';

const run = promisify(execFile);
const BRIDGE = 'pods';
const MOST_LABS = 250;

/** A pod's own network and host name, which outlive its containers. */
export interface Sandbox {
  address: string;
  /** The arguments of `nsenter` that lead into it. */
  enter: string[];
  close(): Promise<void>;
}

/** Whether this process can reach nothing but loopback and other labs' bridges. */
export function isIsolated(): boolean {
  return process.env.PAWL_LAB_ISOLATED === '1' && Object.keys(networkInterfaces()).every(isLabInterface);
}

const isLabInterface = (name: string) => name === 'lo' || name.startsWith(BRIDGE);

export class PodNetwork {
  /** Where pods reach the API server. */
  readonly gateway: string;
  private readonly servers: Server[] = [];
  /** For each host number that was handed out: whose it is, and whether a pod has it now. */
  private readonly hosts: { owner: string; inUse: boolean }[] = [];
  private links = 0;

  private constructor(private readonly subnet: number) {
    this.gateway = this.addressOf(1);
  }

  /** Takes the first subnet that no other lab has. */
  static async open(): Promise<PodNetwork> {
    if (!isIsolated()) throw new Error('A lab with real programs runs only through lab/real/isolated.ts.');
    for (let subnet = 1; ; subnet++) {
      const network = new PodNetwork(subnet);
      try {
        await run('ip', ['link', 'add', network.bridge, 'type', 'bridge']);
      } catch (error) {
        if (subnet === MOST_LABS || !/File exists/.test(String(error))) throw error;
        continue;
      }
      // Without one of its own, a bridge takes a port's MAC address, and changes it when that pod ends.
      await run('ip', ['link', 'set', network.bridge, 'address', network.macOf(1), 'up']);
      await run('ip', ['address', 'add', `${network.gateway}/24`, 'dev', network.bridge]);
      return network;
    }
  }

  /** Joins the pods to the API server, and the API server's calls to Services to the pods. */
  async route(apiServer: URL, egressSocket: string, services: Services): Promise<void> {
    const inbound = createServer({ noDelay: true }, (socket) => join(socket, apiServer.hostname, +apiServer.port));
    const outbound = createHttpServer().on('connect', ({ url = '' }, socket) => {
      const backend = services.backendOf(url);
      const address = backend?.pod.status?.podIP;
      if (!backend || !address) return void socket.on('error', () => {}).end('HTTP/1.1 503 connection refused\r\n\r\n');
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      join(socket, address, backend.port);
    });
    this.servers.push(inbound.listen(443, this.gateway), outbound.listen(egressSocket));
    await Promise.all(this.servers.map((server) => once(server, 'listening')));
  }

  /**
   * A pod gets the address of its owner's last one, where that has ended: the Docker provider's in-memory clusters are
   * served from its pod's address, and do not survive a change of it.
   */
  async sandbox(hostname: string, owner: string): Promise<Sandbox> {
    const lease = this.hosts.find((each) => each.owner === owner && !each.inUse) ?? { owner, inUse: true };
    if (!this.hosts.includes(lease)) this.hosts.push(lease);
    lease.inUse = true;
    const host = this.hosts.indexOf(lease) + 2;
    const link = `${this.bridge}-${++this.links}`;

    const keeper = spawnTethered('unshare', ['--net', '--uts', 'sleep', 'infinity']);
    const pid = String(keeper.child.pid);
    await waitFor('a network namespace', () => readlinkSync(`/proc/${pid}/exe`).endsWith('sleep'), { intervalMs: 5 });
    const enter = ['--target', pid, '--net', '--uts'];
    const inside = (...command: string[]) => run('nsenter', [...enter, ...command]);
    await run('ip', ['link', 'add', link, 'type', 'veth', 'peer', 'name', 'eth0', 'netns', pid]);
    await run('ip', ['link', 'set', link, 'master', this.bridge, 'up']);
    await inside('ip', 'link', 'set', 'lo', 'up');
    await inside('ip', 'link', 'set', 'eth0', 'address', this.macOf(host), 'up');
    await inside('ip', 'address', 'add', `${this.addressOf(host)}/24`, 'dev', 'eth0');
    await inside('hostname', hostname);
    const close = async () => {
      await run('ip', ['link', 'delete', link]);
      await keeper.kill();
      lease.inUse = false;
    };
    return { address: this.addressOf(host), enter, close };
  }

  async close(): Promise<void> {
    for (const server of this.servers) server.close();
    await run('ip', ['link', 'delete', this.bridge]);
  }

  private get bridge(): string {
    return `${BRIDGE}${this.subnet}`;
  }

  /** From the range that is set aside for test networks. */
  private addressOf(host: number): string {
    return `198.18.${this.subnet}.${host}`;
  }

  /** Follows from the address, so that nobody's ARP cache is stale when that is used again. */
  private macOf(host: number): string {
    return [2, 0, 198, 18, this.subnet, host].map((byte) => byte.toString(16).padStart(2, '0')).join(':');
  }
}

function join(socket: Duplex, host: string, port: number): void {
  pipeline(socket, connect({ host, port, noDelay: true }), socket, () => {});
}
