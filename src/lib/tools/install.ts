import { constants } from 'node:fs';
import { access, mkdir, mkdtemp, readdir, rename, rm, stat } from 'node:fs/promises';
import { basename, delimiter, isAbsolute, join, resolve } from 'node:path';
import pMemoize from 'p-memoize';
import { messageOf, Refusal, refusal } from '../../api/errors.js';
import { say } from '../../api/reasons.js';
import { type Environment, homeOf } from '../text/environment.js';
import { spawnTethered } from './process.js';
import { currentPlatform, type Program } from './program.js';

export interface FindOptions {
  /** Told whenever something is installed. */
  log?: ((message: string) => void) | undefined;
  /** Where PATH, the cache folder and proxy settings are read. Default: this process's environment. */
  env?: Environment;
  /** Stands in for the makers' download address. */
  baseUrl?: string;
  /** Stands in for the digest of what is there. */
  sha256?: string;
}

const CONDA_CLIENTS = ['micromamba', 'mamba', 'conda'];
const STAGING = '.staging-';
const ABANDONED_AFTER_MS = 6 * 60 * 60 * 1000;
const sharedInstall = pMemoize(install, { cache: false, cacheKey: ([, , homes]) => homes.conda });

export function cacheDir(env: Environment = process.env): string {
  if (env.PAWL_CACHE) return resolve(env.PAWL_CACHE);
  const xdg = env.XDG_CACHE_HOME;
  return join(xdg && isAbsolute(xdg) ? xdg : join(homeOf(env), '.cache'), 'pawl');
}

export async function findProgram(program: Program, options: FindOptions = {}): Promise<string> {
  const env = options.env ?? process.env;
  const onPath = await findOnPath([program.name], env);
  if (onPath) return onPath;
  const { os, arch } = currentPlatform();
  const tools = join(cacheDir(env), 'tools', `${os}-${arch}`);
  // A conda package may hold several programs, where a download holds one.
  const homes = {
    conda: join(tools, `${program.condaPackage}-${program.version}-conda`),
    release: join(tools, `${program.name}-${program.version}`),
  };
  const cached = () => firstExecutable(Object.values(homes).map((home) => join(home, 'bin', program.name)));
  try {
    for (;;) {
      const path = await cached();
      if (path) return path;
      await sharedInstall(program, tools, homes, { ...options, env });
    }
  } catch (error) {
    const reason = error instanceof Refusal ? error.causes.map((each) => each.message).join(' ') : messageOf(error);
    throw refusal(
      'tool-missing/install-failed',
      say`${{ program: program.name }} is not on PATH, and installing ${{ version: program.version }} failed: ${reason.replace(/\.?\s*$/, '.')}`,
      `Put ${program.name} on PATH, or check the network, HTTPS_PROXY, SSL_CERT_FILE and that ${tools} is writable (PAWL_CACHE moves it).`,
    );
  }
}

async function install(
  program: Program,
  tools: string,
  homes: { conda: string; release: string },
  { log, env, baseUrl, sha256 }: FindOptions & { env: Environment },
): Promise<void> {
  await mkdir(tools, { recursive: true });
  await removeAbandoned(tools);
  const intro = `${program.name} is not on PATH; installing ${program.version} into ${tools}`;
  const conda = await findOnPath(CONDA_CLIENTS, env);
  if (conda) {
    log?.(`${intro} from conda-forge with ${basename(conda)}.`);
    try {
      return await stage(program, tools, homes.conda, (prefix) => condaCreate(conda, program, prefix, env));
    } catch (error) {
      log?.(`${basename(conda)} could not install ${program.condaPackage}: ${messageOf(error)}`);
    }
  }
  const release = {
    ...(await program.release(currentPlatform())),
    ...(baseUrl && { baseUrl }),
    ...(sha256 && { sha256 }),
  };
  log?.(`${intro} from ${release.baseUrl}/${release.file}.`);
  const { downloadProgram } = await import('./download.js');
  await stage(program, tools, homes.release, (prefix) =>
    downloadProgram(release, join(prefix, 'bin', program.name), env),
  );
}

/** Builds in a private folder and publishes with one rename, so no process ever sees half an install. */
async function stage(program: Program, tools: string, home: string, build: (prefix: string) => Promise<void>) {
  const staging = await mkdtemp(join(tools, STAGING));
  const holdsProgram = (prefix: string) => firstExecutable([join(prefix, 'bin', program.name)]);
  try {
    const prefix = join(staging, 'prefix');
    await build(prefix);
    if (!(await holdsProgram(prefix))) throw new Error(`the package does not hold ${program.name}`);
    await rename(prefix, home).catch(async () => {
      // Either another process won the race, or what is there has lost its program.
      if (await holdsProgram(home)) return;
      await rename(home, join(staging, 'damaged')).catch(() => {});
      await rename(prefix, home).catch(async (error) => {
        if (!(await holdsProgram(home))) throw error;
      });
    });
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}

async function condaCreate(client: string, program: Program, prefix: string, env: Environment): Promise<void> {
  const spec = `${program.condaPackage}=${program.version}`;
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', spec];
  // A package cache of its own: the shared one is not safe against a second or a killed client.
  const run = spawnTethered(client, args, { env: { ...env, CONDA_PKGS_DIRS: `${prefix}-packages` } });
  const status = await run.exited;
  if (status !== 0) throw new Error(run.output().trim().slice(-500) || `it ended with ${status}`);
}

async function removeAbandoned(tools: string): Promise<void> {
  for (const name of (await readdir(tools)).filter((each) => each.startsWith(STAGING))) {
    const info = await stat(join(tools, name)).catch(() => undefined);
    if (info && Date.now() - info.mtimeMs > ABANDONED_AFTER_MS) {
      await rm(join(tools, name), { recursive: true, force: true });
    }
  }
}

function findOnPath(names: string[], env: Environment): Promise<string | undefined> {
  const folders = (env.PATH ?? '').split(delimiter).filter(Boolean);
  return firstExecutable(names.flatMap((name) => folders.map((folder) => resolve(folder, name))));
}

async function firstExecutable(paths: string[]): Promise<string | undefined> {
  for (const path of paths) {
    try {
      await access(path, constants.X_OK);
      if ((await stat(path)).isFile()) return path;
    } catch {
      // Not here; try the next.
    }
  }
  return undefined;
}
