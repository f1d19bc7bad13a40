import { type ExecFileException, execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { dig, type JsonObject, parseJson } from '../../lib/json.js';
import type { Environment } from '../../lib/text/environment.js';
import type { ExecPlugin } from './context.js';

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
  const output = await run(plugin, { ...env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) }, timeoutMs);
  return identityOf(plugin, output);
}

async function run({ command, args, installHint }: ExecPlugin, env: Environment, timeout: number): Promise<string> {
  const running = promisify(execFile)(command, args, { env, timeout, killSignal: 'SIGKILL', maxBuffer: MAX_OUTPUT });
  running.child.stdin?.end();
  try {
    return (await running).stdout;
  } catch (error) {
    // The error's own message quotes the arguments, which may hold a secret.
    const { code, signal, killed, stderr = '' } = error as ExecFileException;
    const remedy = installHint?.trim() ?? 'Install it where pawl runs.';
    if (code === 'ENOENT')
      throw refusal('credentials/plugin-missing', say`The exec plugin ${{ command }} is not installed.`, remedy);
    if (code === 'EACCES')
      throw refusal(
        'credentials/plugin-not-executable',
        say`The exec plugin ${{ command }} is not executable.`,
        remedy,
      );
    const reason = killed ? `gave no answer in ${timeout / 1000} s` : `ended with ${signal ?? `status ${code}`}`;
    const said = stderr.slice(-1000).trim().replace(/\s+/g, ' ');
    throw new Error(`The exec plugin ${command} ${reason}${said ? `: ${said}` : '.'}`);
  }
}

function identityOf({ command }: ExecPlugin, output: string): Identity {
  const status = dig(parseJson(output), 'status');
  const field = (name: string) => {
    const value = dig(status, name);
    return typeof value === 'string' && value ? value : undefined;
  };
  const identity = { token: field('token'), cert: field('clientCertificateData'), key: field('clientKeyData') };
  if (!identity.token && !(identity.cert && identity.key)) {
    throw refusal(
      'credentials/plugin-output',
      say`The exec plugin ${{ command }} printed no ExecCredential with a token, or a certificate and key.`,
      'Check that kubectl works with this context.',
    );
  }
  return { ...identity, expiresAt: Date.parse(field('expirationTimestamp') ?? '') || undefined };
}
