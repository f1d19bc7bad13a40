import { spawn } from 'node:child_process';
import { Refusal } from '../../api/errors.js';
import type { Environment } from '../../lib/text/environment.js';
import { dig, type JsonObject } from '../objects.js';

export interface ExecPlugin {
  apiVersion: string;
  command: string;
  args: string[];
  env: { name: string; value: string }[];
  installHint: string | undefined;
  provideClusterInfo: boolean;
  clusterConfig: unknown;
}

export interface Identity {
  token?: string | undefined;
  cert?: string | undefined;
  key?: string | undefined;
  /** In epoch milliseconds. */
  expiresAt?: number | undefined;
}

const MAX_OUTPUT = 1024 * 1024;

/** Runs a client-go credential plugin, with no terminal. `cluster` is what it is told if it asks. */
export async function runExecPlugin(
  plugin: ExecPlugin,
  cluster: JsonObject,
  env: Environment,
  timeoutMs: number,
): Promise<Identity> {
  const info = {
    apiVersion: plugin.apiVersion,
    kind: 'ExecCredential',
    spec: {
      interactive: false,
      ...(plugin.provideClusterInfo && { cluster: { ...cluster, config: plugin.clusterConfig } }),
    },
  };
  const own = Object.fromEntries(plugin.env.map(({ name, value }) => [name, value]));
  return identityOf(
    plugin,
    await run(plugin, { ...env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) }, timeoutMs),
  );
}

function run({ command, args, installHint }: ExecPlugin, env: Environment, timeoutMs: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const child = spawn(command, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
    let output = '';
    let complaint = '';
    const fail = (reason: string) => {
      clearTimeout(timer);
      child.kill('SIGKILL');
      child.stdout.destroy();
      child.stderr.destroy();
      const said = complaint.trim().replace(/\s+/g, ' ');
      reject(new Error(`The credential plugin ${command} ${reason}${said ? `: ${said}` : '.'}`));
    };
    const timer = setTimeout(() => fail(`gave no answer in ${timeoutMs / 1000} s`), timeoutMs);
    child.stdout.setEncoding('utf8').on('data', (chunk: string) => {
      output += chunk;
      if (output.length > MAX_OUTPUT) fail('printed too much');
    });
    child.stderr.setEncoding('utf8').on('data', (chunk: string) => {
      complaint = (complaint + chunk).slice(-1000);
    });
    child.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT' && error.code !== 'EACCES') return fail(`did not start (${error.code})`);
      clearTimeout(timer);
      const message = `The credential plugin ${command} is ${error.code === 'ENOENT' ? 'not installed' : 'not executable'}.`;
      reject(
        new Refusal({ check: 'credentials', message, remedy: installHint?.trim() ?? 'Install it where pawl runs.' }),
      );
    });
    child.on('close', (status, signal) => {
      if (status !== 0) return fail(`ended with ${signal ?? `status ${status}`}`);
      clearTimeout(timer);
      resolve(output);
    });
  });
}

function identityOf({ command }: ExecPlugin, output: string): Identity {
  let status: unknown;
  try {
    status = dig(JSON.parse(output), 'status');
  } catch {
    // The parser's message would quote the output, which may be a bare token.
  }
  const field = (name: string) => {
    const value = dig(status, name);
    return typeof value === 'string' && value ? value : undefined;
  };
  const identity = { token: field('token'), cert: field('clientCertificateData'), key: field('clientKeyData') };
  if (!identity.token && !(identity.cert && identity.key)) {
    throw new Refusal({
      check: 'credentials',
      message: `The credential plugin ${command} printed no ExecCredential with a token, or a certificate and key.`,
      remedy: 'Check that kubectl works with this context.',
    });
  }
  return { ...identity, expiresAt: Date.parse(field('expirationTimestamp') ?? '') || undefined };
}
